package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
)

// A running plan writes status often, and each write can make an edit stale.
var staleBackoff = wait.Backoff{Steps: 12, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// Change is an Instance before and after one write. Before is nil for a create.
type Change struct {
	Before, After *kudo.Instance
}

// Started returns the run that the write scheduled, if it did.
func (c Change) Started() (kudo.PlanExecution, bool) {
	run := c.After.Spec.PlanExecution
	return run, run.UID != "" && (c.Before == nil || c.Before.Spec.PlanExecution.UID != run.UID)
}

// Empty reports whether the write left the spec as it was.
func (c Change) Empty() bool {
	return c.Before != nil && equality.Semantic.DeepEqual(c.Before.Spec, c.After.Spec)
}

// Admitted reports whether a webhook saw the Instance. If none did, it is the
// controller that decides what an edit runs, some time after the write.
func Admitted(instance *kudo.Instance) bool {
	user := instance.Spec.RequestedBy
	return user != nil && (user.Name != identity.LocalUser || len(user.Groups) > 0)
}

// Edit applies edit to the Instance. If the Instance has changed since it was
// read, edit is called again on the new one. An edit that changes nothing is not sent.
func (s *Session) Edit(ctx context.Context, instance *kudo.Instance, dryRun bool, edit func(*kudo.Instance) error) (Change, error) {
	change := Change{Before: instance}
	stale := false
	err := retry.OnError(staleBackoff, isStale, func() (err error) {
		if stale {
			if change.Before, err = s.Instance(ctx, instance.Name); err != nil {
				return err
			}
			if change.Before.UID != instance.UID {
				return fmt.Errorf("instance %s was deleted and created again meanwhile; nothing was changed", instance.Name)
			}
		}
		stale = true
		edited := change.Before.DeepCopy()
		if err := edit(edited); err != nil {
			return err
		}
		change.After, err = s.patch(ctx, change.Before, edited, dryRun)
		return err
	})
	if err != nil {
		return Change{}, s.Refused(instance.Name, err)
	}
	return change, nil
}

func (s *Session) patch(ctx context.Context, before, after *kudo.Instance, dryRun bool) (*kudo.Instance, error) {
	if equality.Semantic.DeepEqual(before, after) {
		return before, nil
	}
	// Leaving the resourceVersion out of the original puts it into the patch.
	original := *before
	original.ResourceVersion = ""
	from, err := json.Marshal(original)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.CreateMergePatch(from, to)
	if err != nil {
		return nil, err
	}
	return s.Instances().Patch(ctx, before.Name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: DryRun(dryRun)})
}

// isStale tells a lost race from admission's 409, which means that a plan is in the way.
func isStale(err error) bool {
	_, refused := refusalOf(err)
	return apierrors.IsConflict(err) && !refused
}
