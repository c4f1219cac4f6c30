package progress

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// row is one node of a plan's tree. Its wording is KUDO's, which scripts search for.
type row struct {
	branch string // the lines that lead to it
	label  string // "Phase main (serial strategy)"
	path   string // "deploy/main", for output that is not a tree
	status kudo.ExecutionStatus
	detail string
	isStep bool
	// continues marks a row whose label is part of the detail of the row above.
	continues bool
}

var statusColors = map[kudo.ExecutionStatus]output.Color{
	kudo.ExecutionNeverRun:   output.Faint,
	kudo.ExecutionPending:    output.Faint,
	kudo.ExecutionInProgress: output.Cyan,
	kudo.ExecutionError:      output.Yellow,
	kudo.ExecutionComplete:   output.Green,
	kudo.ExecutionFatalError: output.Red,
}

func (r row) text(palette output.Palette) string {
	if r.continues {
		return r.branch + output.Line(r.label)
	}
	text := r.branch + output.Line(r.label) + " " + palette.Paint(statusColors[r.status], "["+output.Line(string(r.status))+"]")
	if r.detail != "" {
		text += " (" + output.Line(r.detail) + ")"
	}
	return text
}

// planRows lays a run out. spec gives the strategies, and is blank when they are unknown.
func planRows(status kudo.PlanStatus, spec kudo.Plan, branch, indent string) []row {
	detail := status.Message
	if slices.ContainsFunc(status.Phases, func(p kudo.PhaseStatus) bool { return p.Status == kudo.ExecutionFatalError }) {
		detail = status.Reason // The failed step has the message.
	}
	rows := []row{{branch: branch, label: "Plan " + status.Name + strategy(spec.Strategy), path: status.Name, status: status.Status, detail: cmp.Or(detail, status.Reason)}}
	for i, phase := range status.Phases {
		var ordering kudo.Ordering
		if i < len(spec.Phases) && spec.Phases[i].Name == phase.Name {
			ordering = spec.Phases[i].Strategy
		}
		branch, indent := output.Branches(indent, i == len(status.Phases)-1)
		rows = append(rows, row{branch: branch, label: "Phase " + phase.Name + strategy(ordering), path: phase.Name, status: phase.Status, detail: phase.Message})
		for j, step := range phase.Steps {
			branch, _ := output.Branches(indent, j == len(phase.Steps)-1)
			rows = append(rows, row{branch: branch, label: "Step " + step.Name, path: kudo.StepPath(phase.Name, step.Name), status: step.Status, detail: stepDetail(step), isStep: true})
		}
	}
	return rows
}

func strategy(ordering kudo.Ordering) string {
	if ordering == "" {
		return ""
	}
	return " (" + string(ordering) + " strategy)"
}

func stepDetail(step kudo.StepStatus) string {
	switch {
	case step.Message != "":
		return step.Message
	case step.AwaitingApproval:
		return "waiting for approval"
	case step.ApprovedBy != "":
		return "approved by " + step.ApprovedBy
	}
	return ""
}

// PrintPlans prints every plan of an Instance with its latest run, then the
// conditions, the schedules, and what a person must do for the run to go on.
// version is nil if it cannot be read.
func PrintPlans(s *cluster.Session, instance *kudo.Instance, version *kudo.OperatorVersion) {
	out, palette := s.Env.Out, output.Palette(env.Color(s.Env.Out))
	var plans map[string]kudo.Plan
	if version != nil {
		plans = version.Spec.Plans
	}
	active := Latest(instance).PlanName
	fmt.Fprintf(out, "Plan(s) for %q in namespace %q:\n", instance.Name, instance.Namespace)
	fmt.Fprintf(out, "%s (Operator-Version: %q Active-Plan: %q)\n", instance.Name, instance.Spec.OperatorVersion.Name, active)

	statuses := planStatuses(instance, plans)
	for i, name := range slices.Sorted(maps.Keys(statuses)) {
		status := statuses[name]
		branch, indent := output.Branches("", i == len(statuses)-1)
		rows := planRows(status, plans[name], branch, indent)
		headline := rows[0].text(palette)
		if status.LastUpdatedTimestamp != nil && status.UID != "" {
			headline += ", last updated " + status.LastUpdatedTimestamp.Local().Format(time.DateTime)
		}
		fmt.Fprintln(out, headline)
		for _, r := range rows[1:] {
			fmt.Fprintln(out, r.text(palette))
		}
	}
	fmt.Fprintln(out)
	printSummary(out, instance)
	for _, note := range obstacles(instance, instance.Status.PlanStatus[active], hintsFor(s, instance)) {
		fmt.Fprintln(out, output.Line(note))
	}
}

// planStatuses adds the plans that status does not show yet, and shows a run that has yet to start as pending.
func planStatuses(instance *kudo.Instance, plans map[string]kudo.Plan) map[string]kudo.PlanStatus {
	statuses := map[string]kudo.PlanStatus{}
	for name := range plans {
		statuses[name] = kudo.PlanStatus{Name: name, Status: kudo.ExecutionNeverRun}
	}
	for name, status := range instance.Status.PlanStatus {
		status.Name = name
		statuses[name] = status
	}
	if run := instance.Spec.PlanExecution; run.PlanName != "" && statuses[run.PlanName].UID != run.UID {
		statuses[run.PlanName] = kudo.PlanStatus{Name: run.PlanName, Status: kudo.ExecutionPending, Message: "scheduled"}
	}
	return statuses
}

func printSummary(out io.Writer, instance *kudo.Instance) {
	if !observed(instance) {
		fmt.Fprintln(out, "The controller has not yet reported on the latest edit.")
	}
	for _, condition := range instance.Status.Conditions {
		line := fmt.Sprintf("%s: %s (%s)", condition.Type, condition.Status, condition.Reason)
		if condition.Message != "" {
			line += " " + condition.Message
		}
		fmt.Fprintln(out, output.Line(line))
	}
	for _, schedule := range instance.Status.Schedules {
		fmt.Fprintln(out, output.Line(fmt.Sprintf("Next run of %s: %s (%s)", schedule.Plan, schedule.Next.Local().Format(time.RFC3339), schedule.Cron)))
	}
	if instance.Status.ConnectionString != "" {
		fmt.Fprintln(out, "Connection:", output.Line(instance.Status.ConnectionString))
	}
}

// Latest returns the run that is scheduled or going, or else the last one. It is blank if none has run.
func Latest(instance *kudo.Instance) kudo.PlanExecution {
	if run, running := cluster.Running(instance); running {
		return run
	}
	if history := instance.Status.History; len(history) > 0 {
		return kudo.PlanExecution{PlanName: history[0].Plan, UID: history[0].UID}
	}
	// A status that KUDO wrote has no history.
	var latest kudo.PlanExecution
	var updated time.Time
	for name, status := range instance.Status.PlanStatus {
		if at := status.LastUpdatedTimestamp; status.UID != "" && at != nil && at.After(updated) {
			latest, updated = kudo.PlanExecution{PlanName: name, UID: status.UID}, at.Time
		}
	}
	return latest
}

// PrintDeletionHolds says what keeps an Instance that is being deleted from going.
func PrintDeletionHolds(s *cluster.Session, instance *kudo.Instance) {
	v := followDeletion(hintsFor(s, instance))(instance)
	if v.err != nil {
		s.Printf("It is held because %v", v.err)
	}
	for _, line := range append(activeSteps(v.plan), v.notes...) {
		s.Printf("%s", output.Line(line))
	}
}

// activeSteps describes the steps that a run is waiting on, a line each.
func activeSteps(status *kudo.PlanStatus) []string {
	if status == nil {
		return nil
	}
	var steps []string
	for _, r := range planRows(*status, kudo.Plan{}, "", "") {
		if r.isStep && (r.status == kudo.ExecutionInProgress || r.status == kudo.ExecutionError) {
			r.branch, r.label = "", "Step "+r.path+" of plan "+status.Name
			steps = append(steps, r.text(false))
		}
	}
	return steps
}
