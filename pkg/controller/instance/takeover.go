package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/resource"
)

// lastKUDORun returns the latest run in a status that KUDO wrote, which has no history.
func lastKUDORun(status *kudo.InstanceStatus) (last kudo.PlanStatus, found bool) {
	if len(status.History) > 0 {
		return last, false
	}
	for name, run := range status.PlanStatus {
		if run.Status == "" || run.Status == kudo.ExecutionNeverRun {
			continue
		}
		if !found || last.LastUpdatedTimestamp == nil || last.LastUpdatedTimestamp.Before(run.LastUpdatedTimestamp) {
			last, found = run, true
			last.Name = name
		}
	}
	return last, found
}

// failureOf says why a run of KUDO's failed, which may be written on a step alone.
func failureOf(run *kudo.PlanStatus) string {
	return cmp.Or(run.Message, stepMessage(run), "KUDO gave no reason")
}

// takeOver enters an Instance that KUDO managed in the books, without changing what it runs.
// The record gets what KUDO last applied and not a new render, which could hold new random values.
func (p *pass) takeOver(ctx context.Context) error {
	last, fromKUDO := lastKUDORun(&p.status)
	if !fromKUDO || p.spec.Suspend {
		return nil
	}
	v, err := p.loadVersion(ctx)
	if err != nil {
		return err
	}
	entry := kudo.Run{
		Plan: last.Name, UID: p.derivedUID(string(kudo.TriggerTakeover)), Trigger: kudo.TriggerTakeover, RequestedBy: p.spec.RequestedBy.Name,
		OperatorVersion: p.spec.OperatorVersion.Name, StartedAt: p.stamp(), FinishedAt: new(p.stamp()), Status: kudo.ExecutionComplete,
	}
	if last.Status == kudo.ExecutionFatalError {
		// With KUDO's uid, `plan retry` can resume the run.
		entry.UID, entry.Status = cmp.Or(last.UID, entry.UID), last.Status
	}
	revision := newRevision(entry.UID, &p.spec)
	entry.SpecDigest = revision.Digest()
	books := record.Record{Spec: p.spec, Cleanup: v.Version.Spec.HasPlan(kudo.CleanupPlan), Revisions: []record.Revision{revision}}
	if books.Objects, err = p.takeOverObjects(ctx, v, entry.UID); err != nil {
		return err
	}
	if err := p.amend(ctx, func(r *record.Record) { *r = books }); err != nil {
		return err
	}
	p.status.History = []kudo.Run{entry}
	if entry.Status == kudo.ExecutionFatalError {
		p.status.Failure = &kudo.Failure{Plan: last.Name, Message: failureOf(&last)}
	}
	p.announce(normal, eventTakenOver, fmt.Sprintf("Took the Instance and %d objects over from KUDO", len(books.Objects)))
	clear(p.applied)
	return nil
}

func (p *pass) takeOverObjects(ctx context.Context, v version, run types.UID) (map[string]render.Object, error) {
	all, _ := v.Rendered(p.renderInput(ctx, nil))
	maintained := maintainedNames(all, &v.Version.Spec, p.key.Namespace)
	objects, seen := map[string]render.Object{}, map[objectKey]bool{}
	for n, object := range all {
		name := nameOf(object, p.key.Namespace)
		if seen[name] || name.runsOnce() {
			continue
		}
		seen[name] = true
		// Each counts as a task of its own, since KUDO applied one after another.
		t, err := p.findKUDOObject(ctx, object, record.TaskID{Run: run, Task: n}.Object(0))
		if err != nil {
			return nil, err
		}
		if t == nil {
			continue
		}
		t.entry.Maintained = maintained[t.key]
		if err := p.claim(ctx, t); err != nil {
			return nil, err
		}
		objects[t.entry.Revision] = render.Object{Template: object.Template, Manifest: t.desired.Object}
	}
	return objects, nil
}

// findKUDOObject returns the object of a rendered one's name as KUDO applied it for this Instance, or nil.
func (p *pass) findKUDOObject(ctx context.Context, object render.Object, id string) (*target, error) {
	rendered := manifestOf(object).DeepCopy()
	kind, err := p.Discovery.Kind(ctx, rendered.GroupVersionKind())
	if errors.Is(err, resource.ErrNotServed) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	resource.Place(rendered, kind, p.key.Namespace)
	live, err := p.tenant.Get(p.asTenant(ctx), kind, rendered.GetNamespace(), rendered.GetName())
	if err != nil || live == nil {
		return nil, err
	}
	standing, _, err := p.standingOf(ctx, live, kudo.InventoryEntry{})
	if err != nil || standing == foreign {
		return nil, err
	}
	applied, ok := lastApplied(live)
	switch {
	case ok && live.GetLabels()[kudo.InstanceLabel] == kudo.LabelValue(p.key.Name):
	case kind.GroupKind() == instanceKind && standing != unowned:
		applied = asInstalled(rendered, live)
	default:
		return nil, nil
	}
	t := p.targetFor(kind, applied, entryFor(applied, id))
	t.live, t.standing = live, standing
	return t, nil
}

// lastApplied reads KUDO's annotation. Whatever that says, the result names the object that bears it.
func lastApplied(live *unstructured.Unstructured) (*unstructured.Unstructured, bool) {
	var manifest map[string]any
	if json.Unmarshal([]byte(annotation(live, kudo.LastAppliedAnnotation)), &manifest) != nil {
		return nil, false
	}
	manifest, _, err := resource.Convert(manifest)
	applied := &unstructured.Unstructured{Object: manifest}
	if err != nil || applied.GroupVersionKind() != live.GroupVersionKind() || applied.GetName() != live.GetName() {
		return nil, false
	}
	applied.SetNamespace(live.GetNamespace())
	return applied, true
}

// asInstalled gives a rendered child Instance the version and the parameters that it has.
// KUDO marks a child with nothing but an owner reference.
func asInstalled(rendered, live *unstructured.Unstructured) *unstructured.Unstructured {
	spec := map[string]any{}
	for _, field := range []string{"operatorVersion", "parameters"} {
		if value, found, _ := unstructured.NestedFieldCopy(live.Object, "spec", field); found {
			spec[field] = value
		}
	}
	rendered.Object["spec"] = spec
	return rendered
}

// isKUDOs reports whether KUDO's fields are still in an object, for the next plan to take over.
func isKUDOs(t *target) bool {
	return annotation(t.live, kudo.LastAppliedAnnotation) != "" ||
		t.key.GroupKind == instanceKind && annotation(t.live, resource.AppliedHashAnnotation) == ""
}

// claim marks an object as the Instance's. Where that changes nothing else it applies the
// whole manifest, because owning the fields is what tells later edits from defaults.
func (p *pass) claim(ctx context.Context, t *target) error {
	if err := p.checkMayDelete(ctx, t); err != nil {
		return err
	}
	ctx = p.asTenant(ctx)
	write := p.tenant.Mark
	if t.action = mark; annotation(t.live, kudo.LastAppliedAnnotation) != "" {
		preview, err := p.tenant.DryRun(ctx, t.kind, t.desired, t.live)
		if err != nil && fatalReason(err) == "" {
			return err
		}
		if err == nil && equality.Semantic.DeepEqual(contentOf(preview.Object), contentOf(t.live)) {
			write = p.tenant.Update
		}
	}
	if err := t.took(write(ctx, t.kind, t.desired, t.live)); err != nil {
		return err
	}
	// KUDO's reference would have the garbage collector delete a claim, whatever it is marked.
	if !t.outdated && !hasOwnerReference(t.entry, p.key.Namespace) && p.isReferencedBy(t.live) {
		t.live.SetOwnerReferences(slices.DeleteFunc(t.live.GetOwnerReferences(), kudo.IsInstanceReference))
		if err := t.took(p.tenant.Mark(ctx, t.kind, t.desired, t.live)); err != nil {
			return err
		}
	}
	if t.outdated {
		return errStale
	}
	p.enterResult(t)
	return nil
}

func contentOf(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	delete(content, "metadata")
	delete(content, "status")
	return content
}
