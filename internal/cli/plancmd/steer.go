package plancmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/progress"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func cancelCommand(e *env.Env) *cobra.Command {
	var wait progress.Flags
	cmd := &cobra.Command{
		Use:   "cancel",
		Short: "Stop the running plan and its Jobs",
		Long: "Stop the running plan and its Jobs. The run ends as FATAL_ERROR with the reason Cancelled,\n" +
			"what it has applied stays, and the Instance is free for another plan.",
		Example: e.Example(`$ plan cancel --instance db --wait`),
	}
	wait.AddTo(cmd, "the run has stopped", progress.DefaultTimeout)
	return cluster.OnInstance(e, cmd, func(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
		change, err := steer(ctx, s, instance, func(run *kudo.PlanExecution) { run.Cancel = true })
		if err != nil {
			return err
		}
		run := change.After.Spec.PlanExecution
		s.Printf("Cancelling plan %s of instance %s/%s", run.PlanName, s.Namespace, instance.Name)
		return wait.Stopped(ctx, s, change.After, run)
	})
}

type approve struct {
	step string
	wait progress.Flags
}

func approveCommand(e *env.Env) *cobra.Command {
	var o approve
	cmd := cluster.OnInstance(e, &cobra.Command{
		Use:   "approve",
		Short: "Let a step that waits for approval go on",
		Long:  "Let a step that waits for approval go on. The history records who approved it.",
		Example: e.Example(`
			$ plan approve --instance db

			# Pick one of several, or approve a step before the run reaches it
			$ plan approve --instance db --step migrate/switch`),
	}, o.run)
	cmd.Flags().StringVar(&o.step, "step", "", "The step, as PHASE/STEP (default: the one that waits)")
	cluster.CompleteFromInstance(e, cmd, "step", waitingSteps)
	o.wait.AddTo(cmd, "the run has completed", progress.DefaultTimeout)
	return cmd
}

func (o *approve) run(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	step := o.step
	if !strings.Contains(step, "/") {
		waiting := waitingSteps(instance)
		if step != "" {
			waiting = slices.DeleteFunc(waiting, func(path string) bool { return !strings.HasSuffix(path, "/"+step) })
		}
		switch len(waiting) {
		case 0:
			return fmt.Errorf("no such step of instance %s waits for approval; see %s", instance.Name, s.Hint("plan status", instance.Name))
		case 1:
			step = waiting[0]
		default:
			return fmt.Errorf("several steps wait for approval; pick one with --step: %s", strings.Join(waiting, ", "))
		}
	}
	change, err := steer(ctx, s, instance, func(run *kudo.PlanExecution) {
		if !slices.ContainsFunc(run.Approvals, func(approval kudo.Approval) bool { return approval.Step == step }) {
			run.Approvals = append(run.Approvals, kudo.Approval{Step: step})
		}
	})
	if err != nil {
		return err
	}
	run := change.After.Spec.PlanExecution
	s.Printf("Approved step %s of plan %s of instance %s/%s", step, run.PlanName, s.Namespace, instance.Name)
	if change.After.DeletionTimestamp != nil {
		return o.wait.Deleted(ctx, s, change.After)
	}
	return o.wait.Run(ctx, s, change.After, run)
}

func waitingSteps(instance *kudo.Instance) []string {
	run, _ := cluster.Running(instance)
	if status := instance.Status.PlanStatus[run.PlanName]; status.UID == run.UID {
		return cluster.AwaitingApproval(status)
	}
	return nil
}

// steer edits the run that was going when the Instance was read, or fails if that has ended.
func steer(ctx context.Context, s *cluster.Session, instance *kudo.Instance, edit func(*kudo.PlanExecution)) (cluster.Change, error) {
	meant, running := cluster.Running(instance)
	if !running {
		return cluster.Change{}, fmt.Errorf("no plan of instance %s is running; see %s", instance.Name, s.Hint("plan history", instance.Name))
	}
	return s.Edit(ctx, instance, false, func(instance *kudo.Instance) error {
		run, _ := cluster.Running(instance)
		if run.UID != meant.UID {
			return fmt.Errorf("that run of plan %s has just ended; see %s", meant.PlanName, s.Hint("plan history", instance.Name))
		}
		edit(&run)
		instance.Spec.PlanExecution = run
		return nil
	})
}
