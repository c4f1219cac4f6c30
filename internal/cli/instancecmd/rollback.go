package instancecmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
)

type rollback struct {
	runID  string
	submit submitFlags
}

func rollbackCommand(e *env.Env) *cobra.Command {
	var o rollback
	cmd := cluster.OnInstance(e, &cobra.Command{
		Use:   "rollback",
		Short: "Return to the version and parameters of an earlier run",
		Long: "Return to the version and parameters of an earlier run. This is an ordinary edit, and runs the plan that\n" +
			"such an edit always runs. It does not restore data, nor earlier values of parameters read from Secrets or ConfigMaps.",
		Example: e.Example(`
			# Go back to the last completed run whose version or parameters differ from today's
			$ rollback --instance db --wait

			# Go back to a run that 'plan history' lists
			$ rollback --instance db --to 3f2a91c0`),
	}, o.run)
	cmd.Flags().StringVar(&o.runID, "to", "", "The `RUN` to return to, as 'plan history' names it")
	cluster.CompleteFromInstance(e, cmd, "to", cluster.RunIDs)
	o.submit.addTo(cmd)
	return cmd
}

func (o *rollback) run(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	stored, err := record.Fetch(ctx, s.Kube.CoreV1().Secrets(s.Namespace), instance)
	if err != nil {
		return fmt.Errorf("reading the record of earlier runs: %w", err)
	}
	run, revision, err := o.pick(s, instance, stored)
	if err != nil {
		return err
	}
	outcome := fmt.Sprintf("rolled back to run %s (%s)", cluster.RunID(run.UID), revision.OperatorVersion.Name)
	return o.submit.edit(ctx, s, instance, outcome, func(edited *kudo.Instance) error {
		if !equality.Semantic.DeepEqual(revisionOf(edited), revisionOf(instance)) {
			return fmt.Errorf("somebody edited the Instance meanwhile; nothing was changed; see %s", s.Hint("plan history", instance.Name))
		}
		edited.Spec.OperatorVersion, edited.Spec.Parameters, edited.Spec.ParametersFrom = revision.OperatorVersion, revision.Parameters, revision.ParametersFrom
		return nil
	})
}

func (o *rollback) pick(s *cluster.Session, instance *kudo.Instance, stored *record.Record) (kudo.Run, record.Revision, error) {
	if o.runID != "" {
		run, err := s.FindRun(instance, o.runID)
		if err != nil {
			return run, record.Revision{}, err
		}
		revision, err := stored.Revision(run)
		return run, revision, err
	}
	for _, run := range instance.Status.History {
		if run.Status != kudo.ExecutionComplete {
			continue
		}
		revision, err := stored.Revision(run)
		if err != nil {
			return run, revision, err
		}
		earlier := record.Revision{OperatorVersion: revision.OperatorVersion, Parameters: revision.Parameters, ParametersFrom: revision.ParametersFrom}
		if !equality.Semantic.DeepEqual(earlier, revisionOf(instance)) {
			return run, revision, nil
		}
	}
	return kudo.Run{}, record.Revision{}, fmt.Errorf("no completed run in the history had another version or other parameters; see %s", s.Hint("plan history", instance.Name))
}

func revisionOf(instance *kudo.Instance) record.Revision {
	return record.Revision{OperatorVersion: instance.Spec.OperatorVersion, Parameters: instance.Spec.Parameters, ParametersFrom: instance.Spec.ParametersFrom}
}
