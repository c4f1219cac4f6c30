package instancecmd

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/progress"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

const dryRunSuffix = " (dry run)"

// submitFlags say whether a write is only tried, and whether its run is waited for.
type submitFlags struct {
	dryRun bool
	wait   progress.Flags
}

func (f *submitFlags) addTo(cmd *cobra.Command) {
	addDryRunFlag(cmd, &f.dryRun, "Write nothing; say which plan would run, or why the change would be refused")
	f.wait.AddTo(cmd, "the plan that this starts has completed", progress.DefaultTimeout)
	cmd.MarkFlagsMutuallyExclusive("dry-run", "wait")
}

func (f *submitFlags) suffix() string {
	if f.dryRun {
		return dryRunSuffix
	}
	return ""
}

// edit submits an edit that needs no package stored, and reports on it.
func (f *submitFlags) edit(ctx context.Context, s *cluster.Session, instance *kudo.Instance, outcome string, edit func(*kudo.Instance) error) error {
	change, err := s.Submit(ctx, instance, f.dryRun, edit)
	if err != nil {
		return err
	}
	return f.finish(ctx, s, change, outcome)
}

// finish reports a write that the server has accepted, and waits for its run if asked to.
func (f *submitFlags) finish(ctx context.Context, s *cluster.Session, change cluster.Change, outcome string) error {
	if change.Empty() {
		outcome = "unchanged"
	}
	instance := change.After
	if f.dryRun && !cluster.Admitted(instance) {
		decision, err := s.Rehearse(ctx, change, nil)
		if err != nil {
			return err
		}
		reportRehearsal(s, instance.Name, outcome, decision)
		return nil
	}
	run, started := change.Started()
	if f.dryRun {
		reportRehearsal(s, instance.Name, outcome, plan.Decision{Spec: instance.Spec, Started: started})
		return nil
	}

	s.Printf("instance %s/%s %s", s.Namespace, instance.Name, outcome)
	switch {
	case f.wait.Wait:
	case started && instance.Spec.Suspend:
		s.Printf("Plan %s is scheduled, and waits for %s", run.PlanName, s.Hint("resume", instance.Name))
	case started:
		s.Printf("Plan %s is scheduled. To follow it: %s", run.PlanName, s.Hint("plan status", instance.Name, "--wait"))
	case change.Before == nil:
		s.Env.Warnf("no admission webhook saw the Instance, so it runs only if a local controller serves this namespace; '%s init --wait' installs one in the cluster", s.Env.Name)
	}
	return f.wait.Change(ctx, s, change)
}

func reportRehearsal(s *cluster.Session, instance, outcome string, decision plan.Decision) {
	for _, warning := range decision.Warnings {
		s.Env.Warnf("%s", warning)
	}
	s.Printf("instance %s/%s %s%s", s.Namespace, instance, outcome, dryRunSuffix)
	if decision.Started {
		s.Printf("Plan %s would run.", decision.Spec.PlanExecution.PlanName)
	} else {
		s.Printf("No plan would run.")
	}
}

// addDryRunFlag registers --dry-run, which also takes kubectl's values.
func addDryRunFlag(cmd *cobra.Command, dryRun *bool, usage string) {
	cmd.Flags().VarPF((*dryRunValue)(dryRun), "dry-run", "", usage).NoOptDefVal = "true"
}

type dryRunValue bool

func (v *dryRunValue) String() string   { return strconv.FormatBool(bool(*v)) }
func (v *dryRunValue) Type() string     { return "bool" }
func (v *dryRunValue) IsBoolFlag() bool { return true }

func (v *dryRunValue) Set(text string) error {
	switch text {
	case "true", "server", "client":
		*v = true
	case "false", "none":
		*v = false
	default:
		return errors.New("must be true or false")
	}
	return nil
}
