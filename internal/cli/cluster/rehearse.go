package cluster

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/uuid"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

// Rehearse decides, here and with admission's own function, what a write would
// schedule. version is the one that change.After names, or nil to read it.
func (s *Session) Rehearse(ctx context.Context, change Change, version *kudo.OperatorVersion) (plan.Decision, error) {
	edit := plan.Edit{Old: change.Before, New: change.After, NewVersion: version, RunUID: uuid.NewUUID()}
	var err error
	if change.Before != nil {
		if edit.OldVersion, err = s.Version(ctx, change.Before); err != nil {
			return plan.Decision{}, err
		}
	}
	if version == nil {
		if change.Before != nil && change.Before.VersionRef() == change.After.VersionRef() {
			edit.NewVersion = edit.OldVersion
		} else if edit.NewVersion, err = s.Version(ctx, change.After); err != nil {
			return plan.Decision{}, err
		}
	}
	if edit.NewVersion == nil {
		return plan.Decision{}, fmt.Errorf("OperatorVersion %s does not exist; store it again with '%s install PACKAGE --skip-instance'", change.After.VersionRef(), s.Env.Name)
	}
	decision, err := plan.Schedule(edit)
	return decision, s.Refused(change.After.Name, err)
}

// Submit is Edit for an edit that may schedule a plan. Where no webhook would
// refuse a bad one, it is rehearsed first, so that it is not stored.
func (s *Session) Submit(ctx context.Context, instance *kudo.Instance, dryRun bool, edit func(*kudo.Instance) error) (Change, error) {
	return s.Edit(ctx, instance, dryRun, func(edited *kudo.Instance) error {
		before := edited.DeepCopy()
		if err := edit(edited); err != nil {
			return err
		}
		if Admitted(before) || storedRefusal(before) {
			return nil
		}
		_, err := s.Rehearse(ctx, Change{Before: before, After: edited}, nil)
		return err
	})
}

// storedRefusal reports whether the spec holds an edit that the controller has
// refused. The next edit is then judged against the last accepted spec, not this one.
func storedRefusal(instance *kudo.Instance) bool {
	ready := meta.FindStatusCondition(instance.Status.Conditions, kudo.ConditionReady)
	return ready != nil && ready.Reason == kudo.ReasonEditRefused
}
