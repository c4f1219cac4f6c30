package instancecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/cli/preview"
	"planwright.dev/planwright/internal/cli/source"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// The exit codes are those of diff and kubectl diff.
const (
	exitDifferent = 1
	exitTrouble   = 2
)

type diff struct {
	name, plan string
	from       packageFlags
	settings   settingFlags
}

func diffCommand(e *env.Env) *cobra.Command {
	var o diff
	cmd := &cobra.Command{
		Use:   "diff [PACKAGE]",
		Short: "Show what an install, update or upgrade would change in the cluster",
		Long: "Show what an install, update or upgrade would change in the cluster, as a unified diff with secret values hidden.\n" +
			"It previews the plan that the edit would run, or deploy if there is none. Nothing is written.\n" +
			"The exit code is 0 for no difference, 1 for some, and 2 for an error or a write that the cluster would refuse.\n\n" + source.Help,
		Example: e.Example(`
			# What a parameter would change
			$ diff --instance db -p CACHE=1Gi

			# What an upgrade, or an install if there is no such Instance, would change
			$ diff ./db --instance db

			# What a backup would create
			$ diff --instance db --plan backup`),
		RunE: func(cmd *cobra.Command, _ []string) error {
			different, err := o.run(cmd.Context(), e)
			if err == nil && different {
				return &env.ExitError{Code: exitDifferent}
			}
			return trouble(err)
		},
	}
	cluster.AddInstanceFlag(e, cmd, &o.name, "Name of the Instance (default: the package's name and -instance)")
	cmd.Flags().StringVar(&o.plan, "plan", "", "Plan to preview (default: the one that the edit would run, or else deploy)")
	cluster.CompleteFromInstance(e, cmd, "plan", cluster.PlanNames)
	o.settings.addParametersTo(cmd)
	o.settings.addUnsetTo(e, cmd)
	o.settings.addAdopt()
	cluster.CompleteParameters(e, cmd, "parameter", "=")
	o.from.addTo(e, cmd)
	onePackage := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := cmd.ValidateFlagGroups(); err != nil || len(args) == 0 {
			return trouble(err)
		}
		return trouble(onePackage(cmd, args))
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return trouble(cmd.Root().FlagErrorFunc()(cmd, err)) })
	return cmd
}

func trouble(err error) error {
	if err == nil {
		return nil
	}
	return &env.ExitError{Code: exitTrouble, Err: err}
}

func (o *diff) run(ctx context.Context, e *env.Env) (different bool, err error) {
	if o.name == "" && o.from.ref == "" {
		return false, errors.New("name an Instance with --instance, or a package")
	}
	s, err := cluster.Connect(ctx, e)
	if err != nil {
		return false, err
	}
	current, c, err := o.find(ctx, s)
	if err != nil {
		return false, err
	}
	proposed, planName, err := o.propose(ctx, s, current, c)
	if err != nil {
		return false, err
	}
	result, err := preview.Plan(ctx, s, proposed, c.version, planName)
	if err != nil {
		return false, err
	}
	summary, err := result.Print(e.Out, e.ErrOut, output.Palette(env.Color(e.Out)))
	fmt.Fprintf(e.ErrOut, "Plan %s of %s: %s.\n", planName, c.version.Name, summary)
	if err != nil {
		return false, fmt.Errorf("the plan would not complete:\n%w", err)
	}
	return summary != preview.Summary{}, nil
}

// find returns the Instance, or nil if it would be installed, and the version to compare it with.
func (o *diff) find(ctx context.Context, s *cluster.Session) (*kudo.Instance, *chosen, error) {
	if o.from.ref == "" {
		instance, err := s.Instance(ctx, o.name)
		if err != nil {
			return nil, nil, err
		}
		version, err := s.Version(ctx, instance)
		if version == nil && err == nil {
			err = fmt.Errorf("OperatorVersion %s no longer exists; name the package to compare with", instance.VersionRef())
		}
		return instance, &chosen{version: version}, err
	}
	c, err := o.from.choose(ctx, s, s.Namespace)
	if err != nil {
		return nil, nil, err
	}
	instance, err := s.Instance(ctx, instanceName(o.name, c))
	if apierrors.IsNotFound(err) {
		return nil, c, nil
	}
	return instance, c, err
}

// propose returns the Instance as admission would store it, and the plan to preview.
func (o *diff) propose(ctx context.Context, s *cluster.Session, current *kudo.Instance, c *chosen) (*kudo.Instance, string, error) {
	settings, err := o.settings.parse(s.Env, c.version)
	if err != nil {
		return nil, "", err
	}
	var proposed *kudo.Instance
	if current == nil {
		proposed = newInstance(s.Namespace, o.name, c, settings)
	} else {
		current.Spec.PlanExecution = kudo.PlanExecution{} // A run in progress would make the edit wait, not differ.
		proposed = current.DeepCopy()
		proposed.Spec.OperatorVersion = c.reference(s.Namespace)
		settings.warnOfNoEffect(s, &proposed.Spec)
		settings.apply(&proposed.Spec)
	}
	decision, err := s.Rehearse(ctx, cluster.Change{Before: current, After: proposed}, c.version)
	if err != nil {
		return nil, "", err
	}
	for _, warning := range decision.Warnings {
		s.Env.Warnf("%s", warning)
	}
	proposed.Spec = decision.Spec
	return proposed, cmp.Or(o.plan, decision.Spec.PlanExecution.PlanName, kudo.DeployPlan), nil
}
