package instancecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/source"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

type install struct {
	name            string
	skipInstance    bool
	createNamespace bool
	from            packageFlags
	settings        settingFlags
	submit          submitFlags
}

func installCommand(e *env.Env) *cobra.Command {
	var o install
	cmd := &cobra.Command{
		Use:   "install PACKAGE",
		Short: "Store a package and create an Instance of it",
		Long: "Store a package and its dependencies as OperatorVersions, and create an Instance, which runs the deploy plan.\n\n" +
			source.Help + "\n\n" +
			"If the package differs from the stored OperatorVersion of the same name, that is replaced, unless an Instance uses it.",
		Example: e.Example(`
			# Install from a folder and watch the plan
			$ install ./db --instance db -p REPLICAS=3 --wait

			# Take a password from a Secret, and back up every night
			$ install ./db --instance db --service-account db --parameter-from-secret PASSWORD=db-login/password --schedule 'backup=0 3 * * *'

			# Only store the package; create Instances of it later
			$ install ./db --skip-instance
			$ install db --in-cluster --instance second`),
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), e) },
	}
	cmd.Flags().StringVar(&o.name, "instance", "", "Name of the Instance (default: the package's name and -instance)")
	cmd.Flags().BoolVar(&o.skipInstance, "skip-instance", false, "Store the package, but create no Instance")
	cmd.Flags().BoolVar(&o.createNamespace, "create-namespace", false, "Create the namespace, from the package's namespaceManifest if it has one; it must not exist yet")
	o.settings.addTo(cmd)
	o.from.addTo(e, cmd)
	o.submit.addTo(cmd)
	cmd.MarkFlagsMutuallyExclusive("in-cluster", "skip-instance")
	cmd.MarkFlagsMutuallyExclusive("in-cluster", "create-namespace")
	return cmd
}

func (o *install) run(ctx context.Context, e *env.Env) error {
	s, err := cluster.Connect(ctx, e)
	if err != nil {
		return err
	}
	c, err := o.from.choose(ctx, s, s.Namespace)
	if err != nil {
		return err
	}
	settings, err := o.settings.parse(e, c.version)
	if err != nil {
		return err
	}
	instance := newInstance(s.Namespace, o.name, c, settings)
	var decision plan.Decision
	if !o.skipInstance {
		if decision, err = checkNewInstance(ctx, s, instance, c); err != nil {
			return err
		}
	} else if !settings.empty() && !o.createNamespace {
		s.Env.Warnf("--skip-instance creates no Instance, so its parameters and settings are ignored")
	}
	st, err := openStore(ctx, s, c.packages)
	if err != nil {
		return err
	}

	created, err := o.write(ctx, st, c, instance)
	if err != nil {
		return st.abandon(ctx, err)
	}
	st.printResults(o.submit.suffix())
	switch {
	case o.skipInstance:
		return nil
	case created == nil:
		reportRehearsal(s, instance.Name, "created", decision)
		return nil
	}
	return o.submit.finish(ctx, s, cluster.Change{After: created}, "created")
}

// write makes the namespace, the package and the Instance. It returns no Instance
// from a dry run that the server cannot finish, since what it depends on is not there.
func (o *install) write(ctx context.Context, st *store, c *chosen, instance *kudo.Instance) (*kudo.Instance, error) {
	dryRun := o.submit.dryRun
	if o.createNamespace {
		if err := st.createNamespace(ctx, c, instance, dryRun); err != nil {
			return nil, err
		}
		if dryRun {
			for _, p := range st.missing {
				st.report("operatorversion", p.Version.Name, "created")
			}
			return nil, nil
		}
	}
	if err := st.write(ctx, dryRun); err != nil {
		return nil, err
	}
	if o.skipInstance || dryRun && len(st.missing) > 0 {
		return nil, nil
	}
	created, err := st.Instances().Create(ctx, instance, metav1.CreateOptions{DryRun: cluster.DryRun(dryRun)})
	return created, st.Refused(instance.Name, err)
}

func instanceName(given string, c *chosen) string {
	return cmp.Or(given, c.operator.Name+"-instance")
}

func newInstance(namespace, name string, c *chosen, settings *settings) *kudo.Instance {
	instance := &kudo.Instance{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      instanceName(name, c),
			Labels:    map[string]string{kudo.OperatorLabel: kudo.LabelValue(c.operator.Name)},
		},
		Spec: kudo.InstanceSpec{OperatorVersion: c.reference(namespace)},
	}
	settings.apply(&instance.Spec)
	return instance
}

// checkNewInstance finds what would stop the Instance from being created, before anything is written.
func checkNewInstance(ctx context.Context, s *cluster.Session, instance *kudo.Instance, c *chosen) (plan.Decision, error) {
	if problems := validation.IsDNS1123Subdomain(instance.Name); len(problems) > 0 {
		return plan.Decision{}, fmt.Errorf("--instance %q is not a valid name: %s", instance.Name, strings.Join(problems, "; "))
	}
	existing, err := s.Instances().Get(ctx, instance.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return s.Rehearse(ctx, cluster.Change{After: instance}, c.version)
	case err != nil:
		return plan.Decision{}, err
	case existing.DeletionTimestamp != nil:
		return plan.Decision{}, errors.New("an Instance of that name is still being deleted; to wait for it: " + s.Hint("uninstall", instance.Name, "--wait"))
	}
	return plan.Decision{}, fmt.Errorf("instance %s/%s already exists; change it with update or upgrade, or pick another name with --instance", s.Namespace, instance.Name)
}
