package instancecmd

import (
	"context"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/progress"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func suspendCommand(e *env.Env) *cobra.Command {
	return cluster.OnInstance(e, &cobra.Command{
		Use:   "suspend",
		Short: "Stop all writes to an Instance's objects",
		Long: "Stop all writes to an Instance's objects: runs, drift repair, schedules and teardown.\n" +
			"Pods and Jobs that exist keep running. Child Instances are not suspended with their parent.",
		Example: e.Example(`$ suspend --instance db`),
	}, func(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
		_, err := setSuspend(ctx, s, instance, true, "suspended")
		return err
	})
}

func resumeCommand(e *env.Env) *cobra.Command {
	var wait progress.Flags
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "Let a suspended Instance go on",
		Example: e.Example(`$ resume --instance db --wait`),
	}
	wait.AddTo(cmd, "the run that was held up, if there is one, has completed", progress.DefaultTimeout)
	return cluster.OnInstance(e, cmd, func(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
		change, err := setSuspend(ctx, s, instance, false, "resumed")
		if err != nil {
			return err
		}
		if instance = change.After; instance.DeletionTimestamp != nil {
			return wait.Deleted(ctx, s, instance)
		}
		if run, running := cluster.Running(instance); running {
			return wait.Run(ctx, s, instance, run)
		}
		if change.Empty() {
			return nil
		}
		// Without a webhook, an edit made while it was suspended may have yet to schedule its run.
		return wait.Change(ctx, s, change)
	})
}

func setSuspend(ctx context.Context, s *cluster.Session, instance *kudo.Instance, suspend bool, outcome string) (cluster.Change, error) {
	change, err := s.Edit(ctx, instance, false, func(instance *kudo.Instance) error {
		instance.Spec.Suspend = suspend
		return nil
	})
	if err != nil {
		return change, err
	}
	if change.Empty() {
		outcome = "unchanged"
	}
	s.Printf("instance %s/%s %s", s.Namespace, instance.Name, outcome)
	return change, nil
}
