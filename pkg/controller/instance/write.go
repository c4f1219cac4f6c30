package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/resource"
)

// errStale ends a pass that worked from an outdated view. As a conflict, it is retried quietly.
var errStale error = apierrors.NewConflict(kudo.Resource("instances"), "", errors.New("the cluster has changed since this pass began"))

const maxConflicts = 4

var updateOptions = metav1.UpdateOptions{FieldManager: resource.FieldManager, FieldValidation: metav1.FieldValidationIgnore}

// save writes status if it has changed, and then makes the announcements that waited for it.
func (p *pass) save(ctx context.Context) error {
	p.storeRun()
	if !equality.Semantic.DeepEqual(&p.status, &p.instance.Status) {
		err := p.write(ctx, func(instance *kudo.Instance) (*kudo.Instance, error) {
			instance.Status = p.status
			return p.Own.Kudo.KudoV1beta1().Instances(p.key.Namespace).UpdateStatus(ctx, instance, updateOptions)
		})
		if err != nil {
			return fmt.Errorf("writing status: %w", err)
		}
	}
	for _, announce := range p.afterSave {
		announce()
	}
	p.afterSave = nil
	return nil
}

// storeRun copies the run's progress into status.
func (p *pass) storeRun() {
	if p.run == nil {
		return
	}
	plan.RollUp(p.run)
	if stored := p.instance.Status.PlanStatus[p.run.Name]; !equality.Semantic.DeepEqual(p.run, &stored) {
		p.run.LastUpdatedTimestamp = new(p.stamp())
	}
	if p.status.PlanStatus == nil {
		p.status.PlanStatus = map[string]kudo.PlanStatus{}
	}
	p.status.PlanStatus[p.run.Name] = *p.run
}

// update writes the Instance as edit leaves it, unless edit returns false.
func (p *pass) update(ctx context.Context, edit func(*kudo.Instance) bool) error {
	return p.write(ctx, func(instance *kudo.Instance) (*kudo.Instance, error) {
		if !edit(instance) {
			return p.instance, nil
		}
		return p.Own.Kudo.KudoV1beta1().Instances(p.key.Namespace).Update(ctx, instance, updateOptions)
	})
}

// write hands send a shallow copy of the Instance. A user's edit in between costs only a
// retry. Another status means that the pass began from a stale one, and must not go on.
func (p *pass) write(ctx context.Context, send func(*kudo.Instance) (*kudo.Instance, error)) error {
	for range maxConflicts {
		written, err := send(new(*p.instance))
		switch {
		case err == nil:
			p.learn(written)
			return nil
		case apierrors.IsNotFound(err):
			return errStale
		case !apierrors.IsConflict(err):
			return err
		}
		if err := p.refresh(ctx); err != nil {
			return err
		}
	}
	return errStale
}

// refresh reads the Instance from the API server. It fails with errStale unless that has the status which the pass began from.
func (p *pass) refresh(ctx context.Context) error {
	live, err := p.Own.Kudo.KudoV1beta1().Instances(p.key.Namespace).Get(ctx, p.key.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return errStale
	case err != nil:
		return err
	case live.UID != p.instance.UID:
		return errStale
	case !equality.Semantic.DeepEqual(&live.Status, &p.instance.Status):
		p.memories.wrote(live)
		return errStale
	}
	p.learn(live)
	return nil
}

func (p *pass) learn(instance *kudo.Instance) {
	if instance != p.instance {
		instance.ManagedFields = nil
		p.instance = instance
		p.memories.wrote(instance)
	}
}

// setRun writes planExecution if the stored Instance meets a condition. It signs the
// result only if the spec was signed before, so that no unadmitted edit gains a signature.
func (p *pass) setRun(ctx context.Context, run kudo.PlanExecution, when func(*kudo.Instance) bool) error {
	var signed bool
	err := p.update(ctx, func(instance *kudo.Instance) bool {
		if signed = p.Key.Verify(instance); !when(instance) {
			return false
		}
		if instance.Spec.PlanExecution = run; signed {
			p.Key.Sign(instance)
		}
		if run.PlanName == "" {
			p.memories.ends(p.memory, *instance)
		}
		return true
	})
	switch {
	case err != nil:
		return fmt.Errorf("writing spec.planExecution: %w", err)
	case signed:
		p.spec, p.generation = p.instance.Spec, p.instance.Generation
	default:
		p.spec.PlanExecution = kudo.PlanExecution{}
		p.queue.Add(p.key)
	}
	return nil
}

// schedule starts a run that no person asked for, unless the spec has changed under the pass.
func (p *pass) schedule(ctx context.Context, run kudo.PlanExecution) error {
	return p.setRun(ctx, run, func(instance *kudo.Instance) bool { return instance.Generation == p.generation })
}

// amend replaces the record with a shallow copy that edit has changed.
func (p *pass) amend(ctx context.Context, edit func(*record.Record)) error {
	next := *p.record
	edit(&next)
	if err := p.records.Put(ctx, p.instance, &next); err != nil {
		return err
	}
	p.record = &next
	return nil
}

// keepFinalizers gives the Instance the finalizers that wantedFinalizers says it needs.
func (p *pass) keepFinalizers(ctx context.Context, teardown bool) error {
	teardown = teardown || len(p.record.Once) > 0 ||
		slices.ContainsFunc(p.status.Inventory, func(entry kudo.InventoryEntry) bool { return needsTeardown(entry, p.key.Namespace) })
	unheld := false
	err := p.update(ctx, func(instance *kudo.Instance) bool {
		cleanup := hasFinalizer(instance, kudo.CleanupFinalizer)
		if p.record.Spec.OperatorVersion.Name != "" {
			cleanup = p.record.Cleanup
		}
		wanted := wantedFinalizers(instance.Finalizers, cleanup, teardown)
		changed := !slices.Equal(wanted, instance.Finalizers)
		if instance.DeletionTimestamp != nil {
			unheld = teardown && !isHeld(instance)
			return false
		}
		instance.Finalizers = wanted
		return changed
	})
	if err != nil {
		return fmt.Errorf("writing finalizers: %w", err)
	}
	if unheld {
		return errStale
	}
	return nil
}

// wantedFinalizers leaves an Instance that garbage collection can clear away without
// any, so that it can be deleted while the controller is down.
func wantedFinalizers(current []string, cleanup, teardown bool) []string {
	wanted := slices.Clone(current)
	needed := kudo.CleanupFinalizer
	if !cleanup {
		wanted = slices.DeleteFunc(wanted, func(name string) bool { return name == kudo.CleanupFinalizer })
		needed = kudo.TeardownFinalizer
	}
	if (cleanup || teardown) && !slices.Contains(wanted, needed) {
		wanted = append(wanted, needed)
	}
	return wanted
}

func isOurFinalizer(name string) bool {
	return name == kudo.CleanupFinalizer || name == kudo.TeardownFinalizer
}

func isHeld(instance *kudo.Instance) bool {
	return slices.ContainsFunc(instance.Finalizers, isOurFinalizer)
}
