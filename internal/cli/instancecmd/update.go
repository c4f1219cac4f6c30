package instancecmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

type update struct {
	settings settingFlags
	submit   submitFlags
}

func updateCommand(e *env.Env) *cobra.Command {
	var o update
	cmd := cluster.OnInstance(e, &cobra.Command{
		Use:   "update",
		Short: "Change an Instance's parameters or settings",
		Long:  "Change an Instance's parameters or settings, and keep the rest. A changed parameter runs its trigger plan,\nor else update, or else deploy.",
		Example: e.Example(`
			$ update --instance db -p REPLICAS=5 --wait

			# Ask which plan a change would run
			$ update --instance db -p CACHE=1Gi --dry-run

			# Return a parameter to its default, and stop the nightly backup
			$ update --instance db --unset-parameter CACHE --unschedule backup`),
	}, o.run)
	o.settings.addEditsTo(e, cmd)
	cluster.CompleteParameters(e, cmd, "parameter", "=")
	o.submit.addTo(cmd)
	return cmd
}

func (o *update) run(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	version, err := s.VersionIfReadable(ctx, instance)
	if err != nil {
		return err
	}
	settings, err := o.settings.parse(s.Env, version)
	if err != nil {
		return err
	}
	if settings.empty() {
		return errors.New("there is nothing to update; give a parameter with -p NAME=VALUE, or see --help for the other settings")
	}
	settings.warnOfNoEffect(s, &instance.Spec)
	return o.submit.edit(ctx, s, instance, "updated", func(instance *kudo.Instance) error {
		settings.apply(&instance.Spec)
		return nil
	})
}
