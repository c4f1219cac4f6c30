package plancmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/cli/progress"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

type status struct {
	wait   progress.Flags
	format output.Format
}

func statusCommand(e *env.Env) *cobra.Command {
	var o status
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each plan's latest run, step by step",
		Example: e.Example(`
			$ plan status --instance db

			# Follow the newest run; exit 0 only if it completes
			$ plan status --instance db --wait`),
	}
	o.wait.AddTo(cmd, "the newest run has ended, and fail if it failed", 0)
	o.format.AddTo(cmd)
	return cluster.OnInstance(e, cmd, o.run)
}

func (o *status) run(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	switch {
	case o.wait.Wait && o.format.Structured():
		o.wait.Quiet = true
		outcome := o.wait.Latest(ctx, s, instance)
		instance, err := s.Instance(ctx, instance.Name)
		if err != nil {
			return errors.Join(outcome, err)
		}
		return errors.Join(outcome, o.format.Write(s.Env.Out, instance.Status))
	case o.wait.Wait:
		return o.wait.Latest(ctx, s, instance)
	case o.format.Structured():
		return o.format.Write(s.Env.Out, instance.Status)
	}
	version, err := s.VersionIfReadable(ctx, instance)
	if err != nil {
		return err
	}
	progress.PrintPlans(s, instance, version)
	return nil
}
