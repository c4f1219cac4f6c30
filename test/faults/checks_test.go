package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

const instanceName = "db"

// ended returns nil once nothing more is to come of a stage, be it for good or ill.
func (st stage) ended(ctx context.Context, s *subject) error {
	instance, err := s.Instances().Get(ctx, instanceName, metav1.GetOptions{})
	switch {
	case st.deletes && apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case instance.Status.Failure != nil:
		return nil
	}
	ready := meta.FindStatusCondition(instance.Status.Conditions, kudo.ConditionReady)
	if st.deletes || len(instance.Status.History) < len(st.history) ||
		ready == nil || ready.Status != metav1.ConditionTrue || ready.ObservedGeneration != instance.Generation {
		return fmt.Errorf("the stage has not ended: Ready is %+v", ready)
	}
	return nil
}

// checkPast judges all that the API server has accepted from the controller.
func (st stage) checkPast(s *subject) error {
	seen, versions := s.seen()
	slices.SortFunc(versions, func(a, b *kudo.Instance) int {
		order, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // the API server wrote both
		return order
	})
	errs := []error{checkCreations(seen.created, st.jobs)}
	status := &kudo.InstanceStatus{}
	for _, version := range versions {
		if err := checkForwards(status, &version.Status); err != nil {
			errs = append(errs, fmt.Errorf("status went backwards at resourceVersion %s: %w", version.ResourceVersion, err))
		}
		status = &version.Status
	}
	if st.history != nil {
		errs = append(errs, checkHistory(status, st.history))
	}
	return errors.Join(errs...)
}

func checkCreations(created, jobs []string) error {
	var ran []string
	for i, object := range created {
		if slices.Contains(created[:i], object) {
			return fmt.Errorf("%s was created twice", object)
		}
		if job, ok := strings.CutPrefix(object, "jobs "); ok {
			ran = append(ran, job)
		}
	}
	return same("the Jobs that ran", ran, jobs)
}

func checkHistory(status *kudo.InstanceStatus, plans []string) error {
	var ran []string
	for _, run := range status.History {
		if run.Status != kudo.ExecutionComplete {
			return fmt.Errorf("plan %s is %s: %s", run.Plan, run.Status, status.PlanStatus[run.Plan].Message)
		}
		ran = append(ran, run.Plan)
	}
	return same("the plans that ran", ran, plans)
}

// ranks orders the states of a run or a step. One that meets an error is still under way.
var ranks = map[kudo.ExecutionStatus]int{
	kudo.ExecutionInProgress: 1, kudo.ExecutionError: 1, kudo.ExecutionComplete: 2, kudo.ExecutionFatalError: 2,
}

func checkForwards(old, next *kudo.InstanceStatus) error {
	if next.ObservedGeneration < old.ObservedGeneration {
		return fmt.Errorf("observedGeneration fell from %d to %d", old.ObservedGeneration, next.ObservedGeneration)
	}
	for _, run := range old.History {
		i := slices.IndexFunc(next.History, func(r kudo.Run) bool { return r.UID == run.UID })
		if i < 0 || run.FinishedAt != nil && (next.History[i].Status != run.Status || !run.FinishedAt.Equal(next.History[i].FinishedAt)) {
			return fmt.Errorf("a run of %s left the history, or changed after its end", run.Plan)
		}
	}
	for name, before := range old.PlanStatus {
		after := next.PlanStatus[name]
		if before.UID == "" || before.UID != after.UID {
			continue
		}
		if ranks[after.Status] < ranks[before.Status] {
			return fmt.Errorf("plan %s went from %s to %s", name, before.Status, after.Status)
		}
		for at, was := range plan.Steps(&before) {
			is := after.Phases[at.Phase].Steps[at.Step]
			if ranks[is.Status] < ranks[was.Status] || !is.Status.IsTerminal() && len(is.CompletedTasks) < len(was.CompletedTasks) {
				return fmt.Errorf("step %s went from %s %v to %s %v", was.Name, was.Status, was.CompletedTasks, is.Status, is.CompletedTasks)
			}
		}
	}
	return nil
}

func same(what string, got, want []string) error {
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s are %q, want %q", what, got, want)
	}
	return nil
}

// unchanged compares a fact with what it was when it was first stated.
func (s *subject) unchanged(fact, value string) error {
	if first, known := s.facts[fact]; known && first != value {
		return fmt.Errorf("%s changed from %q to %q", fact, first, value)
	}
	s.facts[fact] = value
	return nil
}

// checkInventory wants the inventory to hold these objects and no others, each by its present UID.
func checkInventory(s *subject, want ...string) error {
	var got []string
	for _, entry := range s.Instance(instanceName).Status.Inventory {
		if live := s.Get(entry.APIVersion, entry.Kind, entry.Name); live == nil || live.GetUID() != entry.UID {
			return fmt.Errorf("the inventory names a %s %s that does not exist", entry.Kind, entry.Name)
		}
		got = append(got, entry.Kind+" "+strings.TrimPrefix(entry.Name, s.Name+"."))
	}
	slices.Sort(got)
	return same("the objects in the inventory", got, want)
}
