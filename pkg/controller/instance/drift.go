package instance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/metrics"
	"planwright.dev/planwright/pkg/resource"
)

// The reasons of the Drifted condition.
const (
	driftReported  = "Reported"
	driftContested = "Contested"
	driftFailed    = "RepairFailed"
)

var driftLabels = map[string]string{driftReported: "reported", driftContested: "contested", driftFailed: "failed"}

func (p *pass) countDrift(reason string) {
	p.afterSave = append(p.afterSave, func() { metrics.Drift(driftLabels[reason]) })
}

func (f *findings) addDrift(reason, message string) {
	if f.drifted = append(f.drifted, message); f.driftReason == "" {
		f.driftReason = reason
	}
}

// checkDrift compares a maintained object with the record, repairs it if it may, and returns it as it then is.
func (p *pass) checkDrift(ctx context.Context, entry kudo.InventoryEntry, kind resource.Kind, live *unstructured.Unstructured, found *findings) (*unstructured.Unstructured, error) {
	manifest, recorded := p.record.Manifest(entry)
	if !recorded {
		found.unrecorded++
	}
	if !recorded || p.spec.DriftPolicy == kudo.DriftIgnore || live != nil && live.GetDeletionTimestamp() != nil {
		return live, nil
	}
	if kind.Kind == "" {
		found.addDrift(driftFailed, fmt.Sprintf("%s is gone, and the cluster no longer serves its kind", keyOf(entry).describe()))
		// Discovery lags behind the CRD, so the event of its return may come too early.
		return nil, fmt.Errorf("kind %s is %w", entry.Kind, resource.ErrNotServed)
	}
	t := p.targetFor(kind, manifest, entry)
	t.live = live
	change, managers := describeDrift(t)
	struggle := p.memory.fights[t.key]
	switch {
	case change == "" && entry.UID != "":
		if struggle.isOn() && !p.reached(struggle.lastRepair.Add(fightLinger)) {
			found.addDrift(driftContested, struggle.message)
		}
		return live, nil
	case p.spec.DriftPolicy == kudo.DriftReport || p.spec.Suspend:
		if change != "" {
			found.addDrift(driftReported, change)
		}
		return live, nil
	case struggle.isOn() && !p.reached(struggle.nextRepair()):
		found.addDrift(driftContested, struggle.message)
		return live, nil
	}

	if err := p.repair(ctx, t); err != nil {
		if !isPassing(err) {
			found.addDrift(driftFailed, fmt.Sprintf("%s, and cannot be restored: %v", change, err))
		}
		return live, err
	}
	if change != "" {
		p.noteRepair(t.key, change, managers, found)
	}
	return t.live, nil
}

// describeDrift says how an object differs from the record, and who has changed it. It names no value.
func describeDrift(t *target) (change string, managers []string) {
	if t.live == nil {
		return t.key.describe() + " was deleted", nil
	}
	// Fields cannot be compared across versions.
	if t.live.GetAPIVersion() != t.desired.GetAPIVersion() {
		return "", nil
	}
	difference := resource.Drift(t.desired, t.live)
	if difference.Empty() {
		return "", nil
	}
	change = fmt.Sprintf("%s was changed at %s", t.key.describe(), strings.Join(difference.Fields, ", "))
	if len(difference.Managers) > 0 {
		change += " by " + strings.Join(difference.Managers, ", ")
	}
	return change, difference.Managers
}

func (p *pass) repair(ctx context.Context, t *target) error {
	// Garbage collection may get to an object before the cache shows that its Instance is being deleted.
	if t.live == nil || hasOwnerReference(t.entry, p.key.Namespace) && !p.isReferencedBy(t.live) {
		if err := p.refresh(ctx); err != nil {
			return err
		}
		if p.instance.DeletionTimestamp != nil || p.instance.Generation != p.generation {
			return errStale
		}
	}
	if t.live == nil || t.held.UID == "" {
		t.outdated = true
		if err := p.converge(ctx, []*target{t}); err != nil || t.action != await {
			return err
		}
		return fmt.Errorf("another %s of its name is being deleted", t.key.Kind)
	}
	err := p.observing(t, func() error { return t.took(p.tenant.Repair(p.asTenant(ctx), t.kind, t.desired, t.live)) })
	if err == nil && t.outdated {
		return errStale
	}
	return err
}

func (p *pass) isReferencedBy(obj metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(reference metav1.OwnerReference) bool { return reference.UID == p.instance.UID })
}

func (p *pass) noteRepair(key objectKey, change string, managers []string, found *findings) {
	p.event(normal, eventDriftRepaired, change+", and has been restored")
	metrics.Drift("repaired")

	struggle := p.memory.fights[key].after(p.Clock.Now())
	rival := "something"
	if len(managers) > 0 {
		rival = strings.Join(managers, ", ")
	}
	struggle.message = fmt.Sprintf("%s again and again, so repairs are slowed down; stop %s from doing that, or list the fields in %s",
		change, rival, kudo.IgnoreFieldsAnnotation)
	if p.memory.fights == nil {
		p.memory.fights = map[objectKey]fight{}
	}
	if p.memory.fights[key] = struggle; struggle.isOn() && !p.reached(struggle.lastRepair.Add(fightLinger)) {
		found.addDrift(driftContested, struggle.message)
	}
}

const (
	// fightThreshold is how many repairs in a row make a fight, when each follows within fightWindow.
	fightThreshold = 10
	fightWindow    = 10 * time.Second
	maxFightDelay  = time.Minute
	// fightLinger is how long a repair must hold before the fight counts as over.
	fightLinger = 3 * time.Second
)

// fight counts the repairs of an object that keeps drifting.
type fight struct {
	repairs    int
	lastRepair time.Time
	message    string
}

func (f fight) isOn() bool { return f.repairs >= fightThreshold }

// nextRepair doubles the pause with each repair of a fight.
func (f fight) nextRepair() time.Time {
	if !f.isOn() {
		return f.lastRepair
	}
	return f.lastRepair.Add(min(time.Second<<min(f.repairs-fightThreshold, 10), maxFightDelay))
}

// after returns the fight as it stands after one more repair.
func (f fight) after(now time.Time) fight {
	if now.Sub(f.nextRepair()) > fightWindow {
		f.repairs = 0
	}
	return fight{repairs: f.repairs + 1, lastRepair: now}
}
