package instance

import (
	"fmt"
	"strings"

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

// checkDrift compares a maintained object with the record, and returns the repair that is to be made, if any.
func (p *pass) checkDrift(t *target, found *findings) *repair {
	manifest, recorded := p.record.Manifest(t.held)
	switch {
	case !recorded:
		found.unrecorded++
		return nil
	case p.spec.DriftPolicy == kudo.DriftIgnore, t.live != nil && t.live.GetDeletionTimestamp() != nil:
		return nil
	case t.kind.Kind == "":
		found.addDrift(driftFailed, fmt.Sprintf("%s is gone, and the cluster no longer serves its kind", t.key.describe()))
		// Discovery lags behind the CRD, so the event of its return may come too early.
		t.err = fmt.Errorf("kind %s is %w", t.key.Kind, resource.ErrNotServed)
		return nil
	}
	r := &repair{target: p.targetFor(t.kind, manifest, t.held), of: t}
	r.live, r.assumeAbsent = t.live, t.assumeAbsent && t.held.UID != "" && !r.needsIntent(p.key.Namespace)
	r.change, r.managers = describeDrift(r.target)
	switch struggle := p.memory.fights[t.key]; {
	case r.change == "" && t.held.UID != "":
		if t.undrifted = !struggle.isOn() || p.reached(struggle.lastRepair.Add(fightLinger)); !t.undrifted {
			found.addDrift(driftContested, struggle.message)
		}
	case p.spec.DriftPolicy == kudo.DriftReport || p.spec.Suspend:
		if r.change != "" {
			found.addDrift(driftReported, r.change)
		}
	case struggle.isOn() && !p.reached(struggle.nextRepair()):
		found.addDrift(driftContested, struggle.message)
	default:
		return r
	}
	return nil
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
