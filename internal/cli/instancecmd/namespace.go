package instancecmd

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/render"
)

// createNamespace creates the session's namespace, which must not exist.
func (st *store) createNamespace(ctx context.Context, c *chosen, instance *kudo.Instance, dryRun bool) error {
	namespace, err := renderNamespace(c, instance)
	if err != nil {
		return fmt.Errorf("namespaceManifest %s: %w", c.operator.Spec.NamespaceManifest, err)
	}
	client := st.Kube.CoreV1().Namespaces()
	created, err := client.Create(ctx, namespace, metav1.CreateOptions{DryRun: cluster.DryRun(dryRun)})
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("namespace %s already exists; leave out --create-namespace to install into it", namespace.Name)
	}
	if err != nil {
		return err
	}
	st.results = append(st.results, "namespace "+namespace.Name+" created")
	if !dryRun {
		st.undos = append(st.undos, func(ctx context.Context) error {
			return client.Delete(ctx, created.Name, *metav1.NewPreconditionDeleteOptions(string(created.UID)))
		})
	}
	return nil
}

func renderNamespace(c *chosen, instance *kudo.Instance) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	if template := c.operator.Spec.NamespaceManifest; template != "" {
		input := render.Input{Name: instance.Name, Namespace: instance.Namespace, Parameters: instance.Spec.Parameters}
		manifest, err := render.Compile(c.version).Namespace(template, input)
		if err != nil {
			return nil, err
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(manifest, namespace); err != nil {
			return nil, err
		}
	}
	namespace.Name = instance.Namespace
	metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, "created-by", "kudo-cli")
	return namespace, nil
}
