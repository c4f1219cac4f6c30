package testenv

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/simulator"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace is one user's view of a test's namespace. Its methods fail that test on any error.
type Namespace struct {
	*Client
	Name string

	t    testing.TB
	env  *Env
	home string
}

// Namespace creates a namespace named after the test. If the test fails, it logs the namespace's Instances,
// its Events and the controller's lines about it. Nothing deletes it: the cluster is thrown away.
func (e *Env) Namespace(t testing.TB) *Namespace {
	t.Helper()
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return e.NamedNamespace(t, fmt.Sprintf("%.24s-%s", strings.TrimLeft(name, "-"), rand.String(5)))
}

// NamedNamespace is Namespace with a given name, for a namespace that must exist in several clusters.
func (e *Env) NamedNamespace(t testing.TB, name string) *Namespace {
	t.Helper()
	_, err := e.Kube.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	must.Succeed(t, err)
	// A pod is refused until its ServiceAccount exists, and kube-controller-manager may be slow or absent.
	_, err = e.Kube.CoreV1().ServiceAccounts(name).Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		must.Succeed(t, err)
	}
	ns := &Namespace{Client: e.Client, Name: name, t: t, env: e, home: t.TempDir()}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(ns.describe(context.Background()))
		}
	})
	return ns
}

// Simulate makes the namespace's pods become ready and its Jobs succeed. It returns ns.
func (ns *Namespace) Simulate() *Namespace {
	ns.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, simulator.Label)
	_, err := ns.env.Kube.CoreV1().Namespaces().Patch(ns.t.Context(), ns.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	must.Succeed(ns.t, err)
	return ns
}

// Pods sets the outcome of present and future simulated pods whose names start with prefix, such as a Job's name.
func (ns *Namespace) Pods(prefix string, outcome simulator.Outcome) {
	ns.env.simulator.Set(ns.Name, prefix, outcome)
}

// As returns the same namespace as another user sees it.
func (ns *Namespace) As(client *Client) *Namespace {
	return &Namespace{Client: client, Name: ns.Name, t: ns.t, env: ns.env, home: ns.home}
}

// Tenant returns the namespace as seen by a new user who has the edit role in it and nothing else.
// Bindings go by name, so the user's full name is NAME@NAMESPACE.
func (ns *Namespace) Tenant(name string) *Namespace {
	ns.t.Helper()
	ctx, user := ns.t.Context(), name+"@"+ns.Name
	_, err := ns.env.Kube.RbacV1().RoleBindings(ns.Name).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}, metav1.CreateOptions{})
	must.Succeed(ns.t, err)
	client := ns.env.Login(ns.t, authenticationv1.UserInfo{Username: user, UID: user + "-uid", Groups: []string{"tenants"}})
	Eventually(ns.t, func() error {
		review, err := client.Kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: ns.Name, Verb: "create", Resource: "configmaps"},
			},
		}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return fmt.Errorf("%s lacks the edit role", user)
		}
		return err
	})
	return ns.As(client)
}

// Apply applies the documents of a YAML text, and returns the stored objects.
// It replaces $NAMESPACE with the namespace's name, and waits for CRDs to be served.
func (ns *Namespace) Apply(text string) []*unstructured.Unstructured {
	ns.t.Helper()
	objects, err := ns.TryApply(text)
	must.Succeed(ns.t, err)
	return objects
}

// TryApply is Apply for a write that may be refused.
func (ns *Namespace) TryApply(text string) ([]*unstructured.Unstructured, error) {
	return ns.apply(ns.t.Context(), ns.Name, strings.ReplaceAll(text, "$NAMESPACE", ns.Name))
}

// Resource returns the client for a kind, in this namespace if the kind has one.
func (ns *Namespace) Resource(apiVersion, kind string) dynamic.ResourceInterface {
	ns.t.Helper()
	resource, err := ns.resource(schema.FromAPIVersionAndKind(apiVersion, kind), ns.Name)
	must.Succeed(ns.t, err)
	return resource
}

// Get returns an object, or nil if there is none.
func (ns *Namespace) Get(apiVersion, kind, name string) *unstructured.Unstructured {
	ns.t.Helper()
	obj, err := ns.Resource(apiVersion, kind).Get(ns.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	must.Succeed(ns.t, err)
	return obj
}

// WaitObject waits until an object exists and meets all the conditions, and returns it.
func (ns *Namespace) WaitObject(apiVersion, kind, name string, conditions ...func(*unstructured.Unstructured) bool) (obj *unstructured.Unstructured) {
	ns.t.Helper()
	resource := ns.Resource(apiVersion, kind)
	Eventually(ns.t, func() (err error) {
		if obj, err = resource.Get(ns.t.Context(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		for _, met := range conditions {
			if !met(obj) {
				return fmt.Errorf("%s %s is not as expected:\n%s", kind, name, asYAML(obj.DeepCopy()))
			}
		}
		return nil
	})
	return obj
}

// WaitGone waits until an object does not exist.
func (ns *Namespace) WaitGone(apiVersion, kind, name string) {
	ns.t.Helper()
	Eventually(ns.t, func() error {
		if obj := ns.Get(apiVersion, kind, name); obj != nil {
			return fmt.Errorf("%s %s exists:\n%s", kind, name, asYAML(obj))
		}
		return nil
	})
}

// describe tells what a failed test left behind, as far as it can be read.
func (ns *Namespace) describe(ctx context.Context) string {
	var text strings.Builder
	fmt.Fprintf(&text, "namespace %s:\n", ns.Name)
	if instances, err := ns.env.Kudo.KudoV1beta1().Instances(ns.Name).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range instances.Items {
			fmt.Fprintf(&text, "---\n%s", asYAML(&instances.Items[i]))
		}
	}
	if events, err := ns.env.Kube.CoreV1().Events(ns.Name).List(ctx, metav1.ListOptions{}); err == nil {
		for _, e := range events.Items {
			fmt.Fprintf(&text, "event on %s %s: %s: %s\n", e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Message)
		}
	}
	var about []string
	for line := range strings.Lines(ns.env.Controller.Log(ns.t)) {
		if strings.Contains(line, ns.Name) {
			about = append(about, "controller: "+line)
		}
	}
	return text.String() + strings.Join(about[max(0, len(about)-40):], "")
}

// asYAML prints an object, from which it removes the managed fields.
func asYAML(obj metav1.Object) string {
	obj.SetManagedFields(nil)
	text, err := yaml.Marshal(obj)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
