package instance

import (
	"context"
	"maps"
	"reflect"
	"slices"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/resource"
)

// maxRounds lets a target be found in the way, deleted and created in one pass.
const maxRounds = 3

// applyObjects applies a task's objects, whose ids count from first, and returns what is not healthy yet.
func (p *pass) applyObjects(ctx context.Context, task taskRun, objects []render.Object, first int) (waits []string, err error) {
	// Of two objects with one name the last wins, as if they were applied in turn.
	last := make(map[objectKey]int, len(objects))
	for n, object := range objects {
		last[nameOf(object, p.key.Namespace)] = n
	}
	var byWave [waves][]int
	for key, n := range last {
		byWave[waveOf(key)] = append(byWave[waveOf(key)], n)
	}
	for _, wave := range byWave {
		slices.Sort(wave)
		targets := make([]*target, len(wave))
		for i, n := range wave {
			if targets[i], err = p.newTarget(ctx, task, objects[n], task.id.Object(first+n)); err != nil {
				return waits, err
			}
		}
		if err := p.converge(ctx, targets); err != nil {
			return nil, err
		}
		unhealthy, err := p.judge(ctx, targets)
		if err != nil {
			return nil, err
		}
		// What comes next must not start on an object that is about to go.
		if waits = append(waits, unhealthy...); slices.ContainsFunc(targets, func(t *target) bool { return t.action == await }) {
			break
		}
	}
	return waits, nil
}

// converge brings targets into the cluster and into the inventory, all at once.
func (p *pass) converge(ctx context.Context, targets []*target) error {
	pending := slices.Clone(targets)
	for round := 0; round < maxRounds && len(pending) > 0; round++ {
		concurrently(pending, func(t *target) error { return p.plot(ctx, t) })
		if err := p.declare(ctx, pending); err != nil {
			return unsaved{err}
		}
		concurrently(pending, func(t *target) error { return p.act(p.asTenant(ctx), t) })
		for _, t := range pending {
			p.enterResult(t)
		}
		pending = slices.DeleteFunc(pending, func(t *target) bool { return t.err != nil || !t.outdated })
	}
	if err := worstError(targets); err != nil || len(pending) == 0 {
		return err
	}
	return errStale
}

// plot looks at a target and chooses its action.
func (p *pass) plot(ctx context.Context, t *target) error {
	t.action = await
	if err := p.look(ctx, t); err != nil {
		return err
	}
	t.action = decide(t, p.spec.Adopt, p.tenant.UpToDate)
	if t.action.writes() && t.standing != inventoried {
		return p.checkMayDelete(ctx, t)
	}
	return nil
}

// declare stores what a crash in the middle of the targets' writes would otherwise lose.
func (p *pass) declare(ctx context.Context, targets []*target) error {
	teardown, intents, predecessors := false, false, map[string]map[string]any{}
	for _, t := range targets {
		if t.err != nil || !t.action.writes() {
			continue
		}
		teardown = teardown || needsTeardown(t.entry, p.key.Namespace)
		if t.standing != inventoried && t.action != rerun && t.needsIntent(p.key.Namespace) {
			t.held, intents = intentFor(t), true
			p.enter(t.held)
		}
		if t.live != nil {
			if predecessor := resource.Predecessor(t.desired, t.live); predecessor != nil {
				predecessors[t.key.String()] = predecessor
			}
		}
	}
	var err error
	if teardown {
		err = p.keepFinalizers(ctx, true)
	}
	if err == nil && len(predecessors) > 0 {
		err = p.rememberPredecessors(ctx, predecessors)
	}
	if err == nil && intents {
		err = p.save(ctx)
	}
	return err
}

// intentFor returns the entry of an object that is about to be written. One that was
// maintained stays so, as it was last applied, until the write has succeeded.
func intentFor(t *target) kudo.InventoryEntry {
	intent := t.entry
	if intent.Maintained = false; t.held.Maintained {
		intent = t.held
	}
	intent.UID = ""
	return intent
}

func (p *pass) rememberPredecessors(ctx context.Context, predecessors map[string]map[string]any) error {
	all := map[string]map[string]any{}
	maps.Copy(all, p.record.Predecessors)
	if maps.Copy(all, predecessors); reflect.DeepEqual(all, p.record.Predecessors) {
		return nil
	}
	return p.amend(ctx, func(r *record.Record) { r.Predecessors = all })
}

// enterResult brings the inventory into line with what was done about a target.
func (p *pass) enterResult(t *target) {
	switch {
	case t.action == borrow:
		p.strike(t.key)
		p.applied[t.key] = t.live
	case t.action == refuse && !t.held.Maintained, t.action == create && fatalReason(t.err) != "" && !t.held.Maintained:
		p.strike(t.key)
	case t.err != nil || t.outdated || t.action == await:
	default:
		t.entry.UID = t.live.GetUID()
		// A create-only object still has the content that it was created with.
		if _, known := p.record.Object(t.held.Revision); known && t.standing == inventoried && resource.Flag(t.desired, kudo.CreateOnlyAnnotation) {
			t.entry.Revision, t.entry.DependenciesHash = t.held.Revision, t.held.DependenciesHash
		}
		p.enter(t.entry)
		p.applied[t.key] = t.live
		if t.action.writes() {
			for _, text := range t.warnings {
				p.event(warning, eventApplyWarning, text)
			}
		}
	}
}

// worstError returns the first error that fails the run, or else the first that is worth showing.
func worstError(targets []*target) error {
	var worst error
	for _, t := range targets {
		if fatalReason(t.err) != "" {
			return t.err
		}
		if worst == nil || t.err != nil && isPassing(worst) {
			worst = t.err
		}
	}
	return worst
}
