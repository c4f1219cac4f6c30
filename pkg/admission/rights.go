package admission

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
)

// checkServiceAccount checks that the editor may act as the ServiceAccount that plans run as.
func (h *handler) checkServiceAccount(ctx context.Context, e *edit) error {
	name := e.settled.Spec.ServiceAccountName
	switch {
	case name == "" && e.byReplicator():
		return invalid("a copy's plans need an identity; set spec.serviceAccountName")
	case name == "", e.user.Name == identity.ServiceAccount(e.settled.Namespace, name).Name:
		return nil // nobody needs a right to be themselves, as a parent's plan is for its child
	case e.byReplicator():
		return nil // whoever wrote the ReplicationSource was checked instead
	}
	return h.checkImpersonate(ctx, e.user, e.settled.Namespace, name)
}

func (h *handler) checkImpersonate(ctx context.Context, user kudo.Requester, namespace, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return invalid("spec.serviceAccountName %q is not a ServiceAccount's name; give the name alone, in lower case and without a namespace", name)
	}
	return h.require(ctx, user, "impersonate", corev1.Resource("serviceaccounts"), namespace, name, "plans run as it")
}

// checkGet checks that the editor may read an OperatorVersion outside the Instance's namespace.
func (h *handler) checkGet(ctx context.Context, e *edit, namespace, name string) error {
	if namespace == e.settled.Namespace {
		return nil
	}
	return h.require(ctx, e.user, "get", kudo.Resource(operatorVersions), namespace, name, "the Instance uses it")
}

func (h *handler) require(ctx context.Context, user kudo.Requester, verb string, resource schema.GroupResource, namespace, name, because string) error {
	allowed, err := h.Reviewer.Allowed(ctx, user, verb, resource, namespace, name)
	if err != nil || allowed {
		return err
	}
	where := "every namespace"
	if namespace != "" {
		where = fmt.Sprintf("namespace %q", namespace)
	}
	return forbidden(fmt.Sprintf("user %q must be allowed to %s %s %q in %s, because %s; ask an administrator for that right",
		user.Name, verb, resource, name, where, because))
}
