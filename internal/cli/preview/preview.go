// Package preview works out what a plan would do to a cluster, and changes nothing.
//
// It renders as the controller does and has the server dry-run each write, so
// defaults, mutating webhooks and other managers' fields are no difference.
// The requests are made with the user's own rights.
package preview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	controller "planwright.dev/planwright/pkg/controller/instance"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/redact"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/resource"
)

// Key identifies an object across the versions of its API.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

func (k Key) String() string { return resource.Describe(k.Kind, k.Namespace, k.Name) }

// Change is what a plan would do to one object.
type Change struct {
	Key
	// Before is nil for an object that would be created, and After for one that would be deleted.
	Before, After *unstructured.Unstructured
	// Note says what the two do not show.
	Note string
	// Err is why the write would fail.
	Err error
}

// Result is what a plan would do.
type Result struct {
	// Changes has an entry for each object that the plan names, changed or not, in the plan's order.
	Changes []Change
	Notes   []string

	masker *redact.Masker
}

// previewer holds one call of Plan.
type previewer struct {
	*cluster.Session
	client   *resource.Client
	instance *kudo.Instance
	// stored is empty if the Instance has no record.
	stored *record.Record
	// inventory comes with the live objects, which a few lists have read.
	inventory map[Key]cluster.Owned
	// unserved keeps a kind that the plan itself defines from being looked up for each object.
	unserved map[schema.GroupVersionKind]bool
}

// Plan previews a plan of a version, for an Instance as it would be after an edit. The Instance need not exist.
func Plan(ctx context.Context, s *cluster.Session, instance *kudo.Instance, version *kudo.OperatorVersion, name string) (*Result, error) {
	p, err := newPreviewer(ctx, s, instance)
	if err != nil {
		return nil, err
	}
	input, sensitive, err := p.input(ctx)
	if err != nil {
		return nil, err
	}
	compiled := render.Compile(version)
	plan, err := compiled.Plan(name, input)
	if err != nil {
		return nil, fmt.Errorf("plan %s cannot be rendered: %w", name, err)
	}
	maps.Copy(input.Once, plan.NewOnce)
	result := &Result{masker: redact.New(append(sensitive, slices.Sorted(maps.Values(input.Once))...)...), Notes: notesOn(plan)}

	targets, err := p.targets(ctx, plan)
	if err != nil {
		return nil, err
	}
	if version.Spec.Maintains(name) {
		obsolete, err := p.obsolete(ctx, compiled, input, plan, targets)
		if err != nil {
			return nil, err
		}
		targets = append(targets, obsolete...)
	}
	result.Changes = make([]Change, len(targets))
	var requests errgroup.Group
	requests.SetLimit(cluster.Concurrency)
	for i, t := range targets {
		requests.Go(func() error {
			result.Changes[i] = p.try(ctx, t)
			return ctx.Err()
		})
	}
	return result, requests.Wait()
}

func newPreviewer(ctx context.Context, s *cluster.Session, instance *kudo.Instance) (*previewer, error) {
	p := &previewer{
		Session: s, client: resource.NewClient(s.Dynamic, nil), instance: instance, stored: &record.Record{},
		inventory: map[Key]cluster.Owned{}, unserved: map[schema.GroupVersionKind]bool{},
	}
	for _, owned := range s.Owned(ctx, instance) {
		p.inventory[keyOf(owned.InventoryEntry)] = owned
	}
	if instance.UID == "" {
		return p, nil
	}
	stored, err := record.Fetch(ctx, s.Kube.CoreV1().Secrets(s.Namespace), instance)
	if err == nil {
		p.stored = stored
	} else if !errors.Is(err, record.ErrLost) {
		return nil, err
	}
	return p, nil
}

func keyOf(entry kudo.InventoryEntry) Key {
	return Key{cluster.KindOf(entry).GroupKind(), entry.Namespace, entry.Name}
}

func notesOn(plan *render.Plan) []string {
	var notes []string
	for task := range plan.Tasks() {
		if task.Action == render.ActionPipe {
			notes = append(notes, fmt.Sprintf("Pipe task %s would run; what it stores, and so the pods that mount it, may change.", task.Name))
		}
	}
	return notes
}

// target is the state in which the plan leaves one object.
type target struct {
	Key
	// kind is nil if the cluster does not serve it.
	kind     *resource.Kind
	manifest *unstructured.Unstructured
	deleted  bool
	pruned   bool
}

// targets lists the plan's objects. Where it names one twice, the later task decides.
func (p *previewer) targets(ctx context.Context, plan *render.Plan) ([]*target, error) {
	var targets []*target
	planned := map[Key]*target{}
	for task := range plan.Tasks() {
		if task.Action != render.ActionApply && task.Action != render.ActionDelete {
			continue
		}
		var ofTask []*target
		for _, object := range task.Objects {
			t, err := p.place(ctx, object.Manifest)
			if err != nil {
				return nil, err
			}
			t.deleted = task.Action == render.ActionDelete
			if planned[t.Key] == nil {
				planned[t.Key] = &target{}
				targets = append(targets, planned[t.Key])
			}
			*planned[t.Key] = t
			ofTask = append(ofTask, planned[t.Key])
		}
		for _, t := range ofTask {
			if err := p.hash(ctx, t, planned); err != nil {
				return nil, err
			}
		}
	}
	return targets, nil
}

func (p *previewer) place(ctx context.Context, manifest map[string]any) (target, error) {
	t := target{manifest: &unstructured.Unstructured{Object: runtime.DeepCopyJSON(manifest)}}
	gvk := t.manifest.GroupVersionKind()
	placement := resource.Kind{Namespaced: true}
	if !p.unserved[gvk] {
		kind, err := p.Kinds.Kind(ctx, gvk)
		switch {
		case err == nil:
			t.kind, placement = &kind, kind
		case errors.Is(err, resource.ErrNotServed):
			p.unserved[gvk] = true
		default:
			return t, err
		}
	}
	resource.Place(t.manifest, placement, p.Namespace)
	t.Key = Key{gvk.GroupKind(), t.manifest.GetNamespace(), t.manifest.GetName()}
	return t, nil
}

// hash gives a workload the dependencies hash that it would have once the tasks so far have run.
func (p *previewer) hash(ctx context.Context, t *target, planned map[Key]*target) error {
	if t.deleted {
		return nil
	}
	hash, err := render.DependenciesHash(t.manifest.Object, func(kind, name string) (map[string]any, error) {
		key := Key{schema.GroupKind{Kind: kind}, t.Namespace, name}
		if earlier := planned[key]; earlier != nil {
			if earlier.deleted {
				return nil, nil
			}
			return earlier.manifest.Object, nil
		}
		if applied, ok := p.stored.Manifest(p.inventory[key].InventoryEntry); ok {
			return applied.Object, nil
		}
		served, err := p.Kinds.Kind(ctx, key.WithVersion("v1"))
		if err != nil {
			return nil, err
		}
		live, err := p.client.Get(ctx, served, key.Namespace, key.Name)
		if live == nil {
			return nil, err
		}
		return live.Object, nil
	})
	render.SetDependenciesHash(t.manifest.Object, hash)
	return err
}

// obsolete lists what the controller would prune once the plan has completed.
func (p *previewer) obsolete(ctx context.Context, compiled *render.Package, input render.Input, plan *render.Plan, planned []*target) ([]*target, error) {
	unplanned := maps.Clone(p.inventory)
	for _, t := range planned {
		delete(unplanned, t.Key)
	}
	if len(unplanned) == 0 {
		return nil, nil
	}
	all, complete := compiled.Rendered(input)
	if !complete {
		return nil, nil
	}
	var targets []*target
	for _, entry := range controller.Obsolete(p.instance.Status.Inventory, p.stored, plan.Applies(), all, p.Namespace) {
		key := keyOf(entry)
		if _, left := unplanned[key]; !left {
			continue
		}
		kind, err := p.Kinds.AnyVersion(ctx, cluster.KindOf(entry))
		if err == nil {
			targets = append(targets, &target{Key: key, kind: &kind, deleted: true, pruned: true})
		} else if !errors.Is(err, resource.ErrNotServed) {
			return nil, err
		}
	}
	return targets, nil
}
