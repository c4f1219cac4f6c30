package instancecmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/source"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/packages"
	"planwright.dev/planwright/pkg/packages/repo"
)

// packageFlags say where the package that a verb is given comes from.
type packageFlags struct {
	source.Flags
	inCluster bool
	// ref is the verb's argument.
	ref string
}

// addTo registers the flags, and makes the command take one package.
// Call it after the parameters' flags, whose names it completes from the package.
func (f *packageFlags) addTo(e *env.Env, cmd *cobra.Command) {
	f.AddTo(cmd.Flags())
	f.Complete(e, cmd)
	cmd.Flags().BoolVar(&f.inCluster, "in-cluster", false, "Take PACKAGE as the name of an operator, and use an OperatorVersion that the cluster already has")
	cmd.MarkFlagsMutuallyExclusive("in-cluster", "repo")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("'%s' takes one package (a folder, a .tgz, a URL or a name), but got %d arguments", cmd.CommandPath(), len(args))
		}
		f.ref = args[0]
		return nil
	}
}

// chosen is the version that a verb is about to use.
type chosen struct {
	operator *kudo.Operator
	// version has the namespace in which it is, or will be, stored.
	version *kudo.OperatorVersion
	// packages must be stored first, in this order. It is empty with --in-cluster.
	packages []*packages.Package
}

// choose loads and checks the package. With --in-cluster it looks in the given namespace.
func (f *packageFlags) choose(ctx context.Context, s *cluster.Session, namespace string) (*chosen, error) {
	if f.inCluster {
		return f.chooseStored(ctx, s, namespace)
	}
	resolved, err := f.Resolve(ctx, s.Env, f.ref)
	if err != nil {
		return nil, err
	}
	c := &chosen{operator: resolved.Operator, version: resolved.Version, packages: append(slices.Clone(resolved.Dependencies), resolved.Package)}
	var operators []*kudo.Operator
	for _, p := range c.packages {
		if err := verify(s, p); err != nil {
			return nil, err
		}
		p.Operator.Namespace, p.Version.Namespace = s.Namespace, s.Namespace
		operators = append(operators, p.Operator)
	}
	return c, checkKubernetes(ctx, s, operators...)
}

// verify refuses a package that no install could get past, and warns of its other faults.
func verify(s *cluster.Session, p *packages.Package) error {
	findings := packages.Preflight(p)
	if faults := packages.Errors(findings); len(faults) > 0 {
		return &packages.InvalidError{Origin: p.Origin, Findings: faults}
	}
	for _, finding := range findings {
		s.Env.Warnf("package %s: %s:%d: %s", p.Operator.Name, finding.File, finding.Line, finding.Message)
	}
	return nil
}

func (f *packageFlags) chooseStored(ctx context.Context, s *cluster.Session, namespace string) (*chosen, error) {
	client := s.Kudo.KudoV1beta1()
	list, err := client.OperatorVersions(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	matches := slices.DeleteFunc(list.Items, func(v kudo.OperatorVersion) bool {
		return v.Spec.Operator.Name != f.ref ||
			f.AppVersion != "" && v.Spec.AppVersion != f.AppVersion ||
			f.OperatorVersion != "" && v.Spec.Version != f.OperatorVersion
	})
	if len(matches) == 0 {
		return nil, fmt.Errorf("namespace %s has no matching OperatorVersion of operator %q; see '%s get operatorversions -n %s'", namespace, f.ref, s.Env.Name, namespace)
	}
	newest := slices.MaxFunc(matches, func(a, b kudo.OperatorVersion) int {
		return cmp.Or(repo.CompareVersions(a.Spec.AppVersion, b.Spec.AppVersion), repo.CompareVersions(a.Spec.Version, b.Spec.Version))
	})
	operator, err := client.Operators(namespace).Get(ctx, f.ref, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// A hand-written OperatorVersion works without its Operator.
		operator, err = &kudo.Operator{ObjectMeta: metav1.ObjectMeta{Name: f.ref}}, nil
	}
	if err != nil {
		return nil, err
	}
	return &chosen{operator: operator, version: &newest}, checkKubernetes(ctx, s, operator)
}

// checkKubernetes refuses packages that need a newer Kubernetes. Patch releases do not count.
func checkKubernetes(ctx context.Context, s *cluster.Session, operators ...*kudo.Operator) error {
	operators = slices.DeleteFunc(operators, func(o *kudo.Operator) bool { return o.Spec.KubernetesVersion == "" })
	if len(operators) == 0 {
		return nil
	}
	info, err := s.Kube.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	server, err := version.ParseMajorMinor(info.GitVersion)
	if err != nil {
		return fmt.Errorf("reading the cluster's version: %w", err)
	}
	for _, operator := range operators {
		needed, err := version.ParseMajorMinor(operator.Spec.KubernetesVersion)
		if err != nil {
			return fmt.Errorf("package %s has kubernetesVersion %q; it must be a version such as 1.30.0", operator.Name, operator.Spec.KubernetesVersion)
		}
		if server.LessThan(needed) {
			return fmt.Errorf("package %s needs Kubernetes %s or later, and the cluster runs %s; pick an older --operator-version", operator.Name, needed, info.GitVersion)
		}
	}
	return nil
}

// reference names the chosen version from an Instance in the given namespace.
func (c *chosen) reference(namespace string) corev1.ObjectReference {
	ref := corev1.ObjectReference{Name: c.version.Name}
	if c.version.Namespace != namespace {
		ref.Namespace = c.version.Namespace
	}
	return ref
}
