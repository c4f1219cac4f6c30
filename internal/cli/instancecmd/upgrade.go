package instancecmd

import (
	"context"
	"fmt"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/source"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

type upgrade struct {
	from     packageFlags
	settings settingFlags
	submit   submitFlags
}

func upgradeCommand(e *env.Env) *cobra.Command {
	var o upgrade
	cmd := &cobra.Command{
		Use:   "upgrade PACKAGE",
		Short: "Move an Instance to a later version of its package",
		Long: "Store a later version of an Instance's package and move the Instance to it, which runs the upgrade plan,\n" +
			"or else update, or else deploy. Parameters keep their values unless given here. To go back, use rollback.\n\n" + source.Help,
		Example: e.Example(`
			$ upgrade ./db --instance db --wait

			# A particular version from a repository, with a value for a new parameter
			$ upgrade db --instance db --operator-version 2.0.0 -p POOL=20`),
	}
	o.settings.addEditsTo(e, cmd)
	o.from.addTo(e, cmd)
	o.submit.addTo(cmd)
	return cluster.OnInstance(e, cmd, o.run)
}

func (o *upgrade) run(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	c, err := o.from.choose(ctx, s, instance.VersionRef().Namespace)
	if err != nil {
		return err
	}
	settings, err := o.settings.parse(s.Env, c.version)
	if err != nil {
		return err
	}
	if err := checkUpgrade(ctx, s, instance, c.version); err != nil {
		return err
	}
	st, err := openStore(ctx, s, c.packages)
	if err != nil {
		return err
	}
	settings.warnOfNoEffect(s, &instance.Spec)
	edit := func(edited *kudo.Instance) error {
		if edited.VersionRef() != instance.VersionRef() {
			return fmt.Errorf("somebody moved the Instance to %s meanwhile; nothing was changed", edited.Spec.OperatorVersion.Name)
		}
		edited.Spec.OperatorVersion = c.reference(edited.Namespace)
		settings.apply(&edited.Spec)
		return nil
	}
	outcome := "upgraded to " + c.version.Name
	if len(st.missing) == 0 {
		return o.submit.edit(ctx, s, instance, outcome, edit)
	}
	return o.storeAndEdit(ctx, st, c, instance, outcome, edit)
}

func (o *upgrade) storeAndEdit(ctx context.Context, st *store, c *chosen, instance *kudo.Instance, outcome string, edit func(*kudo.Instance) error) error {
	proposed := instance.DeepCopy()
	if err := edit(proposed); err != nil {
		return err
	}
	decision, err := st.Rehearse(ctx, cluster.Change{Before: instance, After: proposed}, c.version)
	if err != nil {
		return err
	}
	if err := st.write(ctx, o.submit.dryRun); err != nil {
		return st.abandon(ctx, err)
	}
	if o.submit.dryRun {
		st.printResults(dryRunSuffix)
		reportRehearsal(st.Session, instance.Name, outcome, decision)
		return nil
	}
	change, err := st.Edit(ctx, instance, false, edit)
	if err != nil {
		return st.abandon(ctx, err)
	}
	st.printResults("")
	return o.submit.finish(ctx, st.Session, change, outcome)
}

// checkUpgrade refuses another package, and a version that is not a later one.
func checkUpgrade(ctx context.Context, s *cluster.Session, instance *kudo.Instance, next *kudo.OperatorVersion) error {
	current, err := s.Version(ctx, instance)
	if err != nil {
		return err
	}
	if current == nil {
		s.Env.Warnf("OperatorVersion %s no longer exists, so the versions cannot be compared", instance.VersionRef())
		return nil
	}
	if from, to := current.Spec.Operator.Name, next.Spec.Operator.Name; from != "" && from != to {
		return fmt.Errorf("instance %s runs package %s, not %s; check --instance", instance.Name, from, to)
	}
	from, err := semver.NewVersion(current.Spec.Version)
	if err != nil {
		return fmt.Errorf("the version %q of %s cannot be compared (%w); set spec.operatorVersion.name with kubectl", current.Spec.Version, current.Name, err)
	}
	to, err := semver.NewVersion(next.Spec.Version)
	if err != nil {
		return fmt.Errorf("operatorVersion %q of package %s is not a version such as 1.2.0: %w", next.Spec.Version, next.Spec.Operator.Name, err)
	}
	switch {
	case to.Equal(from):
		return fmt.Errorf("instance %s already runs operatorVersion %s; raise the version (operatorVersion in operator.yaml), or change parameters with %s",
			instance.Name, current.Spec.Version, s.Hint("update", instance.Name))
	case to.LessThan(from):
		return fmt.Errorf("operatorVersion %s is lower than %s, which instance %s runs; to go back: %s",
			next.Spec.Version, current.Spec.Version, instance.Name, s.Hint("rollback", instance.Name))
	}
	return nil
}
