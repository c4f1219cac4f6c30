package instance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/metrics"
)

// repair puts an object back as the record has it.
type repair struct {
	*target
	// of is the object as it was found. It is given the outcome.
	of *target
	// change says what has drifted, and managers who did it. It is blank if only the inventory lacks the object's UID.
	change   string
	managers []string
}

// repairAll makes repairs in the waves that objects are applied in, and reports on them.
func (p *pass) repairAll(ctx context.Context, repairs []*repair, found *findings) {
	stale := p.confirmNotDeleted(ctx, repairs)
	var byWave [waves][]*target
	for _, r := range repairs {
		if r.err = stale; stale == nil {
			byWave[waveOf(r.key)] = append(byWave[waveOf(r.key)], r.target)
		}
	}
	for _, wave := range byWave {
		p.restore(ctx, wave)
	}
	for _, r := range repairs {
		switch r.of.err = r.err; {
		case r.err == nil:
			if r.of.live = r.live; r.change != "" {
				p.noteRepair(r, found)
			}
		case !isPassing(r.err):
			found.addDrift(driftFailed, fmt.Sprintf("%s, and cannot be restored: %v", r.change, r.err))
		}
	}
}

// confirmNotDeleted reads the Instance if the drift could be the garbage collector's work,
// which may get to an object before the cache shows that its Instance is being deleted.
func (p *pass) confirmNotDeleted(ctx context.Context, repairs []*repair) error {
	if !slices.ContainsFunc(repairs, func(r *repair) bool {
		return r.live == nil || hasOwnerReference(r.entry, p.key.Namespace) && !p.isReferencedBy(r.live)
	}) {
		return nil
	}
	if err := p.refresh(ctx); err != nil {
		return err
	}
	if p.instance.DeletionTimestamp != nil || p.instance.Generation != p.generation {
		return errStale
	}
	return nil
}

// restore writes targets at once, and leaves in each what kept it from being restored.
func (p *pass) restore(ctx context.Context, targets []*target) {
	var edited, lost []*target
	for _, t := range targets {
		if t.live != nil && t.held.UID != "" {
			edited = append(edited, t)
		} else {
			t.outdated, lost = !t.assumeAbsent, append(lost, t)
		}
	}
	err := p.converge(ctx, lost)
	for _, t := range lost {
		switch {
		case t.err != nil, p.applied[t.key] != nil:
		case t.action == await:
			t.err = fmt.Errorf("another %s of its name is being deleted", t.key.Kind)
		case t.outdated:
			t.err = errStale
		default:
			t.err = err
		}
	}
	concurrently(edited, func(t *target) error {
		err := p.send(t, func() error { return t.took(p.tenant.Repair(p.asTenant(ctx), t.kind, t.desired, t.live)) })
		if err == nil && t.outdated {
			return errStale
		}
		return err
	})
}

func (p *pass) isReferencedBy(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(reference metav1.OwnerReference) bool { return reference.UID == p.instance.UID })
}

func (p *pass) noteRepair(r *repair, found *findings) {
	p.event(normal, eventDriftRepaired, r.change+", and has been restored")
	metrics.Drift("repaired")

	struggle := p.memory.fights[r.key].after(p.Clock.Now())
	rival := "something"
	if len(r.managers) > 0 {
		rival = strings.Join(r.managers, ", ")
	}
	struggle.message = fmt.Sprintf("%s again and again, so repairs are slowed down; stop %s from doing that, or list the fields in %s",
		r.change, rival, kudo.IgnoreFieldsAnnotation)
	if p.memory.fights == nil {
		p.memory.fights = map[objectKey]fight{}
	}
	if p.memory.fights[r.key] = struggle; struggle.isOn() && !p.reached(struggle.lastRepair.Add(fightLinger)) {
		found.addDrift(driftContested, struggle.message)
	}
}
