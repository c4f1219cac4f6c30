package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/userdata"
)

func admitVersion(_ context.Context, req *request[kudo.OperatorVersion]) (answer, error) {
	version := req.Object
	if req.OldObject != nil {
		if !equality.Semantic.DeepEqual(&req.OldObject.Spec, &version.Spec) {
			return answer{}, invalid("the spec of OperatorVersion %q is immutable; store the change under a higher operatorVersion and upgrade to that", version.Name)
		}
		return answer{}, nil
	}
	if err := render.Check(&version.Spec); err != nil {
		return answer{}, invalid("OperatorVersion %q is broken: %v\nCorrect the package, and check it with `kubectl planwright package verify`", version.Name, err)
	}
	return answer{}, nil
}

func admitProfile(_ context.Context, req *request[planwright.OperatingSystemProfile]) (answer, error) {
	if err := userdata.Check(req.OldObject, req.Object); err != nil {
		return answer{}, invalid("%v", err)
	}
	return answer{warnings: userdata.Warnings(req.OldObject, req.Object)}, nil
}

// admitSource checks that the author of a subscription could do by hand what it does for them.
func (h *handler) admitSource(ctx context.Context, req *request[planwright.ReplicationSource]) (answer, error) {
	spec, user := &req.Object.Spec, identity.FromUserInfo(req.UserInfo)
	if _, err := metav1.LabelSelectorAsSelector(spec.Selector); err != nil {
		return answer{}, invalid("spec.selector is not valid (%v); write it as in a Deployment", err)
	}
	secret := spec.KubeconfigSecretRef
	if len(validation.IsDNS1123Label(secret.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(secret.Name)) > 0 {
		return answer{}, invalid("spec.kubeconfigSecretRef does not name a Secret; set its namespace and name")
	}
	if err := h.require(ctx, user, "get", corev1.Resource("secrets"), secret.Namespace, secret.Name, "the subscription reads it"); err != nil {
		return answer{}, err
	}
	if len(spec.Namespaces) == 0 {
		return answer{}, h.checkImpersonate(ctx, user, metav1.NamespaceAll, spec.ServiceAccountName)
	}
	for _, namespace := range spec.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return answer{}, invalid("%q in spec.namespaces is not a namespace's name; list exact names, or none for all", namespace)
		}
		if err := h.checkImpersonate(ctx, user, namespace, spec.ServiceAccountName); err != nil {
			return answer{}, err
		}
	}
	return answer{}, nil
}
