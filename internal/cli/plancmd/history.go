package plancmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func historyCommand(e *env.Env) *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:     "history",
		Short:   "List the last 10 runs, newest first",
		Example: e.Example(`$ plan history --instance db`),
	}
	format.AddTo(cmd)
	return cluster.OnInstance(e, cmd, func(_ context.Context, s *cluster.Session, instance *kudo.Instance) error {
		runs := instance.Status.History
		switch {
		case format.Structured():
			return format.Write(e.Out, append([]kudo.Run{}, runs...))
		case len(runs) == 0:
			s.Printf("No run of instance %s is recorded.", instance.Name)
			return nil
		}
		return output.Table(e.Out, historyRows(runs, time.Now()))
	})
}

func historyRows(runs []kudo.Run, now time.Time) [][]string {
	rows := [][]string{{"RUN", "PLAN", "STATUS", "TRIGGER", "BY", "VERSION", "STARTED", "DURATION", "CHANGED", "APPROVED"}}
	anyApproved := false
	for _, run := range runs {
		outcome, ended := string(run.Status), now
		if run.Reason != "" {
			outcome += " (" + run.Reason + ")"
		}
		if run.FinishedAt != nil {
			ended = run.FinishedAt.Time
		}
		var approvals []string
		for _, approval := range run.Approvals {
			approvals = append(approvals, fmt.Sprintf("%s by %s", approval.Step, cmp.Or(approval.By, "unknown")))
			anyApproved = true
		}
		rows = append(rows, []string{
			cluster.RunID(run.UID), run.Plan, outcome, orDash(string(run.Trigger)), orDash(run.RequestedBy), run.OperatorVersion,
			run.StartedAt.Local().Format(time.RFC3339), duration.HumanDuration(max(ended.Sub(run.StartedAt.Time), 0)),
			orDash(strings.Join(run.ChangedParameters, ",")), orDash(strings.Join(approvals, ", ")),
		})
	}
	if !anyApproved {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	return rows
}

func orDash(text string) string { return cmp.Or(text, "-") }
