package plancmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/uuid"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/progress"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// starter holds the flags of the verbs that start a run.
type starter struct {
	plan string
	wait progress.Flags
}

func triggerCommand(e *env.Env) *cobra.Command {
	var o starter
	cmd := cluster.OnInstance(e, &cobra.Command{
		Use:     "trigger",
		Short:   "Run a plan",
		Long:    "Run a plan. If that plan is already running, it starts again from its first step.",
		Example: e.Example(`$ plan trigger --instance db --name backup --wait`),
	}, o.trigger)
	cmd.Flags().StringVar(&o.plan, "name", "", "Name of the plan (required)")
	cluster.CompleteFromInstance(e, cmd, "name", triggerable)
	o.wait.AddTo(cmd, "the run has completed", progress.DefaultTimeout)
	return cmd
}

func retryCommand(e *env.Env) *cobra.Command {
	var o starter
	cmd := cluster.OnInstance(e, &cobra.Command{
		Use:     "retry",
		Short:   "Resume a failed run at the step that failed",
		Long:    "Resume a failed or cancelled run at the step where it stopped. Steps that completed do not run again.",
		Example: e.Example(`$ plan retry --instance db --wait`),
	}, o.retry)
	cmd.Flags().StringVar(&o.plan, "name", "", "Name of the plan (default: the one that failed last)")
	cluster.CompleteFromInstance(e, cmd, "name", failedPlans)
	o.wait.AddTo(cmd, "the run has completed", progress.DefaultTimeout)
	return cmd
}

func triggerable(instance *kudo.Instance) []string {
	return slices.DeleteFunc(cluster.PlanNames(instance), func(name string) bool { return name == kudo.CleanupPlan })
}

func (o *starter) trigger(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	if o.plan == "" {
		return fmt.Errorf("name the plan with --name; instance %s has: %s", instance.Name, strings.Join(triggerable(instance), ", "))
	}
	change, err := s.Submit(ctx, instance, false, func(instance *kudo.Instance) error {
		instance.Spec.PlanExecution = kudo.PlanExecution{PlanName: o.plan, UID: uuid.NewUUID()}
		return nil
	})
	if err != nil {
		return err
	}
	s.Printf("Triggered plan %s of instance %s/%s", o.plan, s.Namespace, instance.Name)
	return o.follow(ctx, s, change)
}

func (o *starter) retry(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	change, err := s.Submit(ctx, instance, false, func(instance *kudo.Instance) error {
		failed := failedPlans(instance)
		if o.plan == "" && len(failed) > 0 {
			o.plan = failed[0]
		}
		if !slices.Contains(failed, o.plan) {
			return fmt.Errorf("there is no failed run to resume; see %s", s.Hint("plan status", instance.Name))
		}
		if run, running := cluster.Running(instance); running && run.PlanName == o.plan && run.UID != instance.Status.PlanStatus[o.plan].UID {
			return fmt.Errorf("plan %s is already running again; see %s", o.plan, s.Hint("plan status", instance.Name))
		}
		instance.Spec.PlanExecution = kudo.PlanExecution{PlanName: o.plan, UID: uuid.NewUUID(), RetryOf: instance.Status.PlanStatus[o.plan].UID}
		return nil
	})
	if err != nil {
		return err
	}
	s.Printf("Retrying plan %s of instance %s/%s", o.plan, s.Namespace, instance.Name)
	if change.After.DeletionTimestamp != nil {
		return o.wait.Deleted(ctx, s, change.After)
	}
	return o.follow(ctx, s, change)
}

func (o *starter) follow(ctx context.Context, s *cluster.Session, change cluster.Change) error {
	if change.After.Spec.Suspend && !o.wait.Wait {
		s.Env.Warnf("the Instance is suspended, so the plan waits for %s", s.Hint("resume", change.After.Name))
	}
	return o.wait.Change(ctx, s, change)
}

// failedPlans lists the plans whose latest run failed, the most recent first.
func failedPlans(instance *kudo.Instance) []string {
	var names []string
	for _, run := range instance.Status.History {
		names = append(names, run.Plan)
	}
	var failed []string
	for _, name := range append(names, cluster.PlanNames(instance)...) {
		if instance.Status.PlanStatus[name].Status == kudo.ExecutionFatalError && !slices.Contains(failed, name) {
			failed = append(failed, name)
		}
	}
	return failed
}
