package instance

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"planwright.dev/planwright/pkg/resource"
)

// act carries out a target's action. It changes nothing but the target, so that several can act at once.
func (p *pass) act(ctx context.Context, t *target) error {
	switch t.action {
	case leave, borrow, await:
		return nil
	case refuse:
		return conflictError(t)
	case mourn:
		return fatal(reasonFailedObject, "%s was deleted before its result was seen; if it is safe to run again, run `kubectl planwright plan retry`", t.key.describe())
	default:
		return p.send(t, func() error { return p.writeTarget(ctx, t) })
	}
}

// send makes a write to a target, and tells the watches of it.
func (p *pass) send(t *target, write func() error) (err error) {
	// A thousand writes take seconds, and one of them could undo an orphan deletion.
	if p.deletedMeanwhile() {
		return errStale
	}
	p.watches.Write(t.kind.Resource, cache.NewObjectName(t.key.namespace, t.key.name), func() *unstructured.Unstructured {
		if err = write(); err != nil || t.outdated {
			return nil
		}
		return t.live
	})
	return err
}

func (p *pass) writeTarget(ctx context.Context, t *target) error {
	switch t.action {
	case create:
		return p.create(ctx, t)
	case mark:
		return t.took(p.tenant.Mark(ctx, t.kind, t.desired, t.live))
	case rerun:
		return p.makeWay(ctx, t)
	default:
		return p.change(ctx, t)
	}
}

func conflictError(t *target) error {
	switch {
	case t.standing == unowned:
		return fatal(reasonConflict, "%s already exists, and is not as the plan has it; delete it, or set spec.adopt to take it over", t.key.describe())
	case t.rival.leaving:
		return fmt.Errorf("%s belongs to %s, which is being deleted", t.key.describe(), t.rival.Owner)
	}
	return fatal(reasonConflict, "%s belongs to %s; give one of the two another name", t.key.describe(), t.rival.Owner)
}

// took takes the outcome of a write.
func (t *target) took(applied resource.Applied, err error) error {
	if errors.Is(err, resource.ErrExists) || errors.Is(err, resource.ErrGone) || t.assumeAbsent && apierrors.IsForbidden(err) {
		t.outdated = true
		return nil
	}
	if err == nil {
		t.live, t.warnings = applied.Object, append(t.warnings, applied.Warnings...)
	}
	return err
}

func (p *pass) create(ctx context.Context, t *target) error {
	desired := withoutTTL(t)
	if predecessor, ok := p.record.Predecessors[t.key.String()]; ok {
		desired = resource.Successor(desired, &unstructured.Unstructured{Object: predecessor})
	}
	return t.took(p.tenant.Create(ctx, t.kind, desired))
}

// change updates or adopts an object, and replaces it where nothing else will do.
func (p *pass) change(ctx context.Context, t *target) error {
	growing, err := p.tenant.GrowVolumes(ctx, t.kind, t.desired, t.live)
	if t.outdated = growing; growing || err != nil {
		return err
	}
	write := p.tenant.Update
	if t.action == adopt {
		write = p.tenant.Adopt
	}
	err = t.took(write(ctx, t.kind, withoutTTL(t), t.live))
	if t.action == adopt && apierrors.IsConflict(err) && isPassing(err) {
		t.outdated = true
		return nil
	}
	if rejection, ok := errors.AsType[*resource.Rejection](err); ok && rejection.Immutable && resource.Replaceable(t.desired) {
		return p.replace(ctx, t, rejection)
	}
	return err
}

func (p *pass) replace(ctx context.Context, t *target, why *resource.Rejection) error {
	// Nothing is deleted for the sake of an object that would be refused too.
	if err := p.tenant.CheckCreate(ctx, t.kind, t.desired); err != nil {
		return err
	}
	if err := p.tenant.RetainClaims(ctx, t.kind, t.live); err != nil {
		return err
	}
	if err := p.makeWay(ctx, t); err != nil {
		return err
	}
	p.event(normal, eventReplaced, fmt.Sprintf("Replacing %s, because this cannot change: %s", t.key.describe(), listed(why.Fields)))
	return nil
}

func (p *pass) makeWay(ctx context.Context, t *target) error {
	t.outdated = true
	return p.tenant.Delete(ctx, t.kind, t.key.namespace, t.key.name, t.live.GetUID(), propagationFor(t.live))
}

const ttlField = "ttlSecondsAfterFinished"

// withoutTTL keeps a Job from being cleared away before its result has been stored. See endJobs.
func withoutTTL(t *target) *unstructured.Unstructured {
	if t.key.GroupKind != resource.JobKind {
		return t.desired
	}
	job := t.desired.DeepCopy()
	unstructured.RemoveNestedField(job.Object, "spec", ttlField)
	return job
}
