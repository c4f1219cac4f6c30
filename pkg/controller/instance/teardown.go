package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/resource"
)

// deletion says how an Instance is being deleted.
type deletion struct {
	propagation   metav1.DeletionPropagation
	namespace     *corev1.Namespace
	withNamespace bool
}

// finalize takes a deleted Instance as far towards being gone as it can, and says what holds it.
func (p *pass) finalize(ctx context.Context) error {
	if !isHeld(p.instance) {
		p.released = true
		return nil
	}
	holder, err := p.tearDown(ctx)
	switch {
	case err != nil && isPassing(err):
		return err
	case err != nil:
		holder = err.Error()
	case holder == "":
		return p.release(ctx)
	}
	// A namespace that goes later must not be held up.
	p.track(owner.Reference{Resource: corev1.SchemeGroupVersion.WithResource("namespaces"), Name: p.key.Namespace})
	p.setReady(metav1.ConditionFalse, kudo.ReasonDeleting, holder)
	return err
}

func (p *pass) tearDown(ctx context.Context) (holder string, err error) {
	how, err := p.howDeleted(ctx)
	if err != nil || how.propagation == metav1.DeletePropagationOrphan {
		return "", err
	}
	if p.spec.Suspend && !how.withNamespace {
		return "the Instance is suspended; `kubectl planwright resume` lets its deletion go on", nil
	}
	if holder, err := p.cleanUp(ctx, how); holder != "" || err != nil {
		return holder, err
	}
	for batch := range lastFirst(slices.DeleteFunc(slices.Clone(p.status.Inventory), outlivesInstance)) {
		if holder, err := p.remove(ctx, batch, how); holder != "" || err != nil {
			return holder, err
		}
	}
	return "", p.removeOnceValues(ctx)
}

func (p *pass) howDeleted(ctx context.Context) (how deletion, err error) {
	how.namespace, err = p.Own.Kube.CoreV1().Namespaces().Get(ctx, p.key.Namespace, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		how.namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.key.Namespace}}
	case err != nil:
		return how, fmt.Errorf("reading the namespace: %w", err)
	}
	how.withNamespace = how.namespace.DeletionTimestamp != nil
	how.propagation, err = p.propagation(ctx)
	return how, err
}

// propagation finds out which policy the Instance was deleted with. The garbage collector
// removes its finalizer within moments, and then only the Instance's dependents tell.
func (p *pass) propagation(ctx context.Context) (metav1.DeletionPropagation, error) {
	if policy := p.memories.propagation(p.memory, p.instance); policy != "" {
		return policy, nil
	}
	byWitness := func(dependent metav1.Object) metav1.DeletionPropagation {
		if p.isReferencedBy(dependent) {
			return metav1.DeletePropagationBackground
		}
		return metav1.DeletePropagationOrphan
	}
	head, err := p.Own.Kube.CoreV1().Secrets(p.key.Namespace).Get(ctx, record.SecretName(p.instance), metav1.GetOptions{})
	if err == nil {
		return byWitness(head), nil
	}
	if !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("reading the record: %w", err)
	}
	policy := metav1.DeletePropagationBackground
	for _, entry := range p.status.Inventory {
		if !hasOwnerReference(entry, p.key.Namespace) {
			continue
		}
		_, live, err := p.locateLive(ctx, entry)
		if err != nil {
			return "", err
		}
		if live != nil && live.GetDeletionTimestamp() == nil {
			return byWitness(live), nil
		}
		policy = metav1.DeletePropagationForeground
	}
	return policy, nil
}

// remove deletes a batch of objects, up to the first that the rest have to wait for, which it names:
// a finalizer may need a controller that was applied earlier.
func (p *pass) remove(ctx context.Context, batch []kudo.InventoryEntry, how deletion) (holder string, err error) {
	targets := p.locate(ctx, batch, func(ctx context.Context, t *target) (live *unstructured.Unstructured, _ error) {
		// The cache will do for what garbage collection would delete anyway, and a broken one holds nothing up.
		if !needsTeardown(t.held, p.key.Namespace) {
			live, _ = p.watches.Get(ctx, t.kind.Resource, t.key.namespace, t.key.name)
		}
		return live, nil
	})
	targets = slices.DeleteFunc(targets, func(t *target) bool {
		return t.live != nil && resource.Flag(t.live, kudo.KeepAnnotation) && !p.isReferencedBy(t.live)
	})
	holds := func(t *target) bool {
		// A claim is held by its pods, which may go later.
		return t.live != nil && len(t.live.GetFinalizers()) > 0 && t.key.GroupKind != resource.ClaimKind && !how.withNamespace
	}
	if i := slices.IndexFunc(targets, func(t *target) bool { return t.err != nil || holds(t) }); i >= 0 {
		targets = targets[:i+1]
	}
	concurrently(targets, func(t *target) error { return p.discard(ctx, t.kind, t.live) })
	for _, t := range targets {
		switch _, leaves := p.claimsLeftBy(t.held); {
		case t.err != nil:
		case holds(t):
			p.expect(t.kind, t.live)
			holder = "waiting for " + t.key.describe() + " to be deleted" + heldBy(t.live)
		case !leaves:
			p.strike(t.key)
		}
	}
	return holder, worstError(targets)
}

// claimsLeftBy says under which Instance label, and where, an object may leave claims
// other than the ones that bear the Instance's own label in its own namespace.
func (p *pass) claimsLeftBy(entry kudo.InventoryEntry) (cache.ObjectName, bool) {
	if keyOf(entry).GroupKind == instanceKind {
		return cache.NewObjectName(entry.Namespace, entry.Name), true
	}
	return cache.NewObjectName(entry.Namespace, p.key.Name), keyOf(entry).GroupKind == resource.StatefulSetKind && entry.Namespace != p.key.Namespace
}

// removeOnceValues deletes the `once` values, unless a claim remains whose data they may unlock.
func (p *pass) removeOnceValues(ctx context.Context) error {
	secrets := p.Own.Kube.CoreV1().Secrets(p.key.Namespace)
	secret, err := secrets.Get(ctx, record.OnceSecretName(p.key.Name), metav1.GetOptions{})
	if err != nil {
		return utilerrors.FilterOut(err, apierrors.IsNotFound)
	}
	if secret.Labels[record.OnceLabel] == "" {
		return nil
	}
	if remains, err := p.dataRemains(ctx); remains || err != nil {
		return err
	}
	err = secrets.Delete(ctx, secret.Name, *metav1.NewPreconditionDeleteOptions(string(secret.UID)))
	return utilerrors.FilterOut(err, apierrors.IsNotFound)
}

// dataRemains reports whether teardown has left a claim, a volume or a kept object behind.
func (p *pass) dataRemains(ctx context.Context) (bool, error) {
	users := sets.New(p.key)
	for _, entry := range p.status.Inventory {
		if user, leaves := p.claimsLeftBy(entry); leaves {
			users.Insert(user)
		}
		if kind := keyOf(entry).GroupKind; kind == resource.ClaimKind || kind == resource.VolumeKind || entry.Keep {
			if _, live, err := p.locateLive(ctx, entry); live != nil || err != nil {
				return true, err
			}
		}
	}
	for user := range users {
		selector := labels.Set{kudo.InstanceLabel: kudo.LabelValue(user.Name)}.String()
		claims, err := p.Own.Kube.CoreV1().PersistentVolumeClaims(user.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return true, fmt.Errorf("listing the Instance's claims: %w", err)
		}
		for i := range claims.Items {
			if stays, err := p.claimStays(ctx, &claims.Items[i]); stays || err != nil {
				return true, err
			}
		}
	}
	return false, nil
}

// claimStays is false also for a claim that goes with a deleted StatefulSet, once the garbage collector gets to it.
func (p *pass) claimStays(ctx context.Context, claim *corev1.PersistentVolumeClaim) (bool, error) {
	if claim.DeletionTimestamp != nil {
		return false, nil
	}
	for _, ref := range claim.OwnerReferences {
		set := kudo.InventoryEntry{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: claim.Namespace, Name: ref.Name, UID: ref.UID}
		if keyOf(set).GroupKind != resource.StatefulSetKind {
			return true, nil
		}
		if _, live, err := p.locateLive(ctx, set); live != nil || err != nil {
			return true, err
		}
	}
	return len(claim.OwnerReferences) == 0, nil
}

// release removes the controller's finalizers.
func (p *pass) release(ctx context.Context) error {
	err := p.update(ctx, func(instance *kudo.Instance) bool {
		held := isHeld(instance)
		instance.Finalizers = slices.DeleteFunc(slices.Clone(instance.Finalizers), isOurFinalizer)
		return held
	})
	if err != nil && !errors.Is(err, errStale) {
		return fmt.Errorf("removing finalizers: %w", err)
	}
	p.released = true
	return err
}
