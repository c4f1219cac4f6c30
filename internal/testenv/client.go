package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
)

// FieldManager is the manager of what tests apply.
const FieldManager = "test"

// Client is one user's connection to a cluster.
type Client struct {
	Config     *rest.Config
	Kubeconfig string
	Kube       kubernetes.Interface
	Kudo       versioned.Interface
	Dynamic    dynamic.Interface
}

func newClient(config *rest.Config, kubeconfig string) (*Client, error) {
	kube, kubeErr := kubernetes.NewForConfig(config)
	kudo, kudoErr := versioned.NewForConfig(config)
	dyn, dynErr := dynamic.NewForConfig(config)
	return &Client{Config: config, Kubeconfig: kubeconfig, Kube: kube, Kudo: kudo, Dynamic: dyn}, errors.Join(kubeErr, kudoErr, dynErr)
}

// Login returns the clients of a new user, who has no rights until a binding grants some.
func (e *Env) Login(t testing.TB, user authenticationv1.UserInfo) *Client {
	t.Helper()
	config, kubeconfig, err := e.Cluster.Login(user)
	must.Succeed(t, err)
	client, err := newClient(config, kubeconfig)
	must.Succeed(t, err)
	return client
}

// resource returns the client for a kind. It ignores namespace if the kind is cluster-scoped.
func (c *Client) resource(gvk schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	served, err := c.Kube.Discovery().ServerResourcesForGroupVersion(gvk.GroupVersion().String())
	if err != nil {
		return nil, fmt.Errorf("discover %s: %w", gvk.GroupVersion(), err)
	}
	for _, resource := range served.APIResources {
		if resource.Kind != gvk.Kind || strings.Contains(resource.Name, "/") {
			continue
		}
		if !resource.Namespaced {
			namespace = ""
		}
		return c.Dynamic.Resource(gvk.GroupVersion().WithResource(resource.Name)).Namespace(namespace), nil
	}
	return nil, &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
}

// apply applies each document of a YAML text, into namespace unless it names another, and waits for CRDs to be served.
func (c *Client) apply(ctx context.Context, namespace, text string) ([]*unstructured.Unstructured, error) {
	var applied []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		obj := &unstructured.Unstructured{}
		switch err := decoder.Decode(&obj.Object); {
		case errors.Is(err, io.EOF):
			return applied, nil
		case err != nil:
			return applied, err
		case obj.Object == nil:
			continue
		}
		resource, err := c.resource(obj.GroupVersionKind(), cmp.Or(obj.GetNamespace(), namespace))
		if err != nil {
			return applied, err
		}
		if obj, err = resource.Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: FieldManager, Force: true}); err != nil {
			return applied, err
		}
		applied = append(applied, obj)
		if obj.GetKind() == "CustomResourceDefinition" {
			if err := c.awaitServed(ctx, obj); err != nil {
				return applied, err
			}
		}
	}
}

func (c *Client) awaitServed(ctx context.Context, obj *unstructured.Unstructured) error {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
		return err
	}
	return poll(ctx, func() error {
		for _, version := range crd.Spec.Versions {
			gvk := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
			if _, err := c.resource(gvk, ""); err != nil && version.Served {
				return err
			}
		}
		return nil
	})
}
