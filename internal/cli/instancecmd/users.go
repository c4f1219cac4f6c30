package instancecmd

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const usersShown = 3

// checkUnused refuses to let a stored version be replaced unless no Instance, anywhere, uses it.
func checkUnused(ctx context.Context, s *cluster.Session, stored *kudo.OperatorVersion) error {
	users, err := usersOf(ctx, s, stored, metav1.NamespaceAll)
	unseen := apierrors.IsForbidden(err)
	if unseen {
		users, err = usersOf(ctx, s, stored, s.Namespace)
	}
	differs := fmt.Sprintf("the package differs from the stored OperatorVersion %s/%s", stored.Namespace, stored.Name)
	switch {
	case err != nil:
		return err
	case len(users) > usersShown:
		users = append(users[:usersShown], fmt.Sprintf("and %d more", len(users)-usersShown))
		fallthrough
	case len(users) > 0:
		return fmt.Errorf("%s, which is in use (%s); raise the version (operatorVersion in operator.yaml)", differs, strings.Join(users, ", "))
	case unseen:
		return fmt.Errorf("%s, and you may not check whether Instances in other namespaces use it; raise the version (operatorVersion in operator.yaml), "+
			"or if none does, run 'kubectl delete operatorversion %s -n %s'", differs, stored.Name, stored.Namespace)
	}
	return nil
}

// usersOf names the Instances of a namespace that run the version, directly or as a dependency.
func usersOf(ctx context.Context, s *cluster.Session, version *kudo.OperatorVersion, namespace string) ([]string, error) {
	versions, err := s.Kudo.KudoV1beta1().OperatorVersions(version.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	affected := dependents(versions.Items, version.Name)

	var users []string
	for options := (metav1.ListOptions{Limit: cluster.PageSize}); ; {
		page, err := s.Kudo.KudoV1beta1().Instances(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			instance := &page.Items[i]
			if ref := instance.VersionRef(); ref.Namespace == version.Namespace && affected.Has(ref.Name) {
				users = append(users, "instance "+instance.Namespace+"/"+instance.Name)
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return users, nil
		}
	}
}

// dependents returns the named version and all that depend on it, however indirectly.
func dependents(versions []kudo.OperatorVersion, name string) sets.Set[string] {
	parents := map[string][]string{}
	for i := range versions {
		for _, task := range versions[i].Spec.Tasks {
			if task.Kind == kudo.KudoOperatorTask {
				child := task.Spec.VersionName()
				parents[child] = append(parents[child], versions[i].Name)
			}
		}
	}
	found := sets.New[string]()
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		if !found.Has(queue[0]) {
			found.Insert(queue[0])
			queue = append(queue, parents[queue[0]]...)
		}
	}
	return found
}
