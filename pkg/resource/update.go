package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
)

// Update is a plan's write to the object that live is a copy of; it fails with
// ErrGone if that one no longer exists. It keeps the live values of
// ignore-fields and of replicas that are not rendered, and what others added.
func (c *Client) Update(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured) (Applied, error) {
	return c.update(ctx, update{kind: kind, desired: desired}, live)
}

// Repair is an Update that also removes what kubectl added outside metadata,
// and leaves replicas that were set through /scale.
func (c *Client) Repair(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured) (Applied, error) {
	return c.update(ctx, update{kind: kind, desired: desired, repair: true}, live)
}

// Adopt is an Update that takes the place of whoever applied the object before,
// so that the fields which only they set go. Other controllers' fields stay.
// It fails with a conflict if live is stale, so two adopters cannot both win.
func (c *Client) Adopt(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured) (Applied, error) {
	u := update{kind: kind, desired: desired, adopt: true}
	applied, err := c.update(ctx, u, live)
	if err == nil && slices.ContainsFunc(managersOf(applied.Object), func(m manager) bool { return m.name() == firstApplyManager }) &&
		len(managersOf(live)) == 0 {
		return c.update(ctx, u, applied.Object)
	}
	return applied, err
}

// Mark gives the live object the controller's labels, annotations and owner
// references as desired has them, and changes nothing else. It takes over an
// object that must stay as it is, such as a finished Job. A reference to an
// earlier owner of the same name goes. It fails with a conflict if live is stale.
func (c *Client) Mark(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured) (Applied, error) {
	owners := desired.GetOwnerReferences()
	others := slices.DeleteFunc(live.GetOwnerReferences(), func(old metav1.OwnerReference) bool {
		return slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.Kind == old.Kind && o.Name == old.Name })
	})
	metadata := map[string]any{"resourceVersion": live.GetResourceVersion(), "ownerReferences": append(others, owners...)}
	manifest := normalize(desired)
	for _, field := range []string{"labels", "annotations"} {
		for key, value := range nested.Map(manifest.Object, "metadata", field) {
			if isBookkeeping(key) {
				nested.EnsureMap(metadata, field)[key] = value
			}
		}
	}
	obj, err := c.patch(ctx, kind, live, map[string]any{"metadata": metadata}, nil)
	if apierrors.IsNotFound(err) || hasCauseOn(err, "metadata.uid") {
		return Applied{}, fmt.Errorf("%s %w", describe(live), ErrGone)
	}
	return Applied{Object: obj}, classify(err, live)
}

// firstApplyManager is given the fields of an object that had no managers until our apply.
const firstApplyManager = "before-first-apply"

// maxStaleRetries is how often an update starts over from a fresh read.
const maxStaleRetries = 4

// An update is one call of Update, Repair, Adopt or DryRun.
type update struct {
	kind          Kind
	desired       *unstructured.Unstructured
	repair, adopt bool
	dryRun        []string
}

func (c *Client) update(ctx context.Context, u update, live *unstructured.Unstructured) (Applied, error) {
	manifest := normalize(u.desired)
	if err := checkManifest(manifest); err != nil {
		return Applied{}, err
	}
	gone := fmt.Errorf("%s %w", describe(manifest), ErrGone)
	for retries := 0; ; retries++ {
		applied, err := c.attempt(ctx, u, live)
		switch {
		case err == nil:
			return applied, nil
		case hasCauseOn(err, "metadata.uid"):
			return Applied{}, gone
		case !isConflictOn(err, manifest) && !apierrors.IsNotFound(err):
			return Applied{}, c.explain(ctx, u.kind, err, manifest, live)
		}
		fresh, readErr := c.Get(ctx, u.kind, live.GetNamespace(), live.GetName())
		switch {
		case readErr != nil:
			return Applied{}, readErr
		case fresh == nil || fresh.GetUID() != live.GetUID():
			return Applied{}, gone
		case u.adopt || retries == maxStaleRetries || fresh.GetResourceVersion() == live.GetResourceVersion():
			return Applied{}, classify(err, manifest, live)
		}
		live = fresh
	}
}

// attempt makes the update from one reading of the object.
func (c *Client) attempt(ctx context.Context, u update, live *unstructured.Unstructured) (Applied, error) {
	// Before a takeover removes the hash. A plan that brings nothing new leaves the scale alone too.
	hash := hashOf(c.hashKey, normalize(u.desired))
	keepScale := u.repair || hash == setting(live, AppliedHashAnnotation)
	if u.dryRun != nil {
		return c.preview(ctx, u, live, keepScale)
	}
	send := func(to *unstructured.Unstructured) (Applied, error) {
		manifest := u.manifestFor(to, keepScale)
		annotate(manifest, AppliedHashAnnotation, hash)
		return c.apply(ctx, u.kind, manifest, nil)
	}

	current, err := c.takeOver(ctx, u.kind, live, u.leftovers(live))
	if err != nil {
		return Applied{}, err
	}
	applied, err := send(current)
	if apierrors.IsInvalid(err) && !isStorage(live) && !saysImmutable(err) {
		if t := u.obstacles(current, err); len(t.taken) > 0 {
			cleared, takeErr := c.takeOver(ctx, u.kind, current, t)
			if takeErr != nil {
				return Applied{}, takeErr
			}
			current = cleared
			applied, err = send(current)
		}
	}
	if isPermanent(err) && current != live {
		// Hand the fields back, or a later apply would remove them for no reason.
		if _, undoErr := c.setManagers(ctx, u.kind, current, managersOf(live)); undoErr != nil {
			return Applied{}, undoErr
		}
	}
	return applied, err
}

// preview is the attempt of a dry run, which cannot take fields over first.
func (c *Client) preview(ctx context.Context, u update, live *unstructured.Unstructured, keepScale bool) (Applied, error) {
	manifest := u.manifestFor(live, keepScale)
	if hash := setting(live, AppliedHashAnnotation); hash != "" {
		annotate(manifest, AppliedHashAnnotation, hash)
	}
	field := abandonedRollingUpdate(manifest, live)
	strategy := fieldPath("spec", field)
	wanted := strategy.get(manifest.Object)
	if field != "" {
		keepLive(manifest, live, []path{strategy})
	}
	applied, err := c.apply(ctx, u.kind, manifest, u.dryRun)
	if err == nil && field != "" {
		strategy.set(applied.Object.Object, wanted)
	}
	return applied, err
}

// manifestFor returns what to apply to the live object, with its preconditions.
func (u update) manifestFor(live *unstructured.Unstructured, keepScale bool) *unstructured.Unstructured {
	manifest, all := normalize(u.desired), managersOf(live)
	dropTwins(manifest, live, all)
	kept := keptPaths(manifest, live, all, keepScale)
	leaveToOthers(manifest, live, all, kept)
	manifest.SetUID(live.GetUID())
	if len(kept) > 0 || u.repair || u.adopt {
		manifest.SetResourceVersion(live.GetResourceVersion())
	}
	return manifest
}

// explain classifies a failed update. For a change to an immutable field it
// names the fields that differ, which the server often does not.
func (c *Client) explain(ctx context.Context, kind Kind, refusal error, manifest, live *unstructured.Unstructured) error {
	err := classify(refusal, manifest, live)
	var rejection *Rejection
	if !errors.As(err, &rejection) || !apierrors.IsInvalid(refusal) {
		return err
	}
	// A custom kind words its rule as it likes. What is fine in a new object but
	// not in this one is immutable all the same. A policy's refusal names no field.
	if !saysImmutable(refusal) && (len(rejection.Fields) == 0 || c.validate(ctx, kind, manifest) != nil) {
		return rejection
	}
	return immutable(refusal, manifest, live)
}
