package instance

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/resource"
)

// standing says whose an object is.
type standing int

const (
	absent standing = iota
	// inventoried is in the inventory by its UID.
	inventoried
	// unrecorded is marked as this Instance's, as after a crash between its creation and the status write.
	unrecorded
	// inherited was an earlier Instance's of this name, or is this one's from KUDO's time.
	inherited
	unowned
	// foreign belongs to a rival.
	foreign
)

// rival is another owner of an object.
type rival struct {
	owner.Owner
	// leaving is true if it is being deleted, and may soon free the name.
	leaving bool
}

// look reads a target's object and finds out whose it is.
func (p *pass) look(ctx context.Context, t *target) (err error) {
	switch {
	case t.outdated:
	case t.assumeAbsent && p.checkMayDelete(ctx, t) == nil:
		return nil
	case t.held.UID != "":
		if t.live, err = p.watches.Get(ctx, t.kind.Resource, t.key.namespace, t.key.name); err != nil || p.isEntry(t.live, t.held) {
			t.standing = inventoried
			return err
		}
	}
	t.outdated, t.assumeAbsent = false, false
	if t.live, err = p.tenant.Get(p.asTenant(ctx), t.kind, t.key.namespace, t.key.name); err != nil {
		return err
	}
	t.standing, t.rival, err = p.standingOf(ctx, t.live, t.held)
	return err
}

func (p *pass) standingOf(ctx context.Context, live *unstructured.Unstructured, held kudo.InventoryEntry) (standing, rival, error) {
	if live == nil {
		return absent, rival{}, nil
	}
	marks, _ := owner.Of(live)
	claimant, claimed := ClaimantOf(live)
	switch {
	case held.UID != "" && held.UID == live.GetUID():
		return inventoried, rival{}, nil
	case !claimed:
		return unowned, rival{}, nil
	case marks == p.asOwner():
		return unrecorded, rival{}, nil
	case claimant.Type != instanceKind:
		return foreign, rival{Owner: claimant}, nil
	case claimant.Key() == p.key:
		return inherited, rival{}, nil
	}
	other, err := p.instances.Instances(claimant.Namespace).Get(claimant.Name)
	if err != nil {
		other, err = p.Own.Kudo.KudoV1beta1().Instances(claimant.Namespace).Get(ctx, claimant.Name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		return unowned, rival{}, nil
	case apierrors.IsForbidden(err):
		return foreign, rival{Owner: claimant}, nil
	case err != nil:
		return foreign, rival{}, fmt.Errorf("looking for %s: %w", claimant, err)
	}
	return foreign, rival{Owner: claimant, leaving: other.DeletionTimestamp != nil}, nil
}

// ClaimantOf returns the owner that an object names. One that KUDO applied has no marks, but a reference.
func ClaimantOf(live *unstructured.Unstructured) (owner.Owner, bool) {
	if marks, marked := owner.Of(live); marked {
		return marks, true
	}
	for _, reference := range live.GetOwnerReferences() {
		if kudo.IsInstanceReference(reference) {
			return owner.Owner{Type: instanceKind, Namespace: live.GetNamespace(), Name: reference.Name, UID: reference.UID}, true
		}
	}
	return owner.Owner{}, false
}

// checkMayDelete guards the inventory: the controller deletes what is in it with rights of its own.
func (p *pass) checkMayDelete(ctx context.Context, t *target) error {
	allowed, err := p.identityMayDelete(ctx, t.kind, t.key)
	if err == nil && !allowed {
		err = fmt.Errorf("%s is forbidden: %s may not delete %s, and an Instance owns only what its identity may delete",
			t.key.describe(), p.user().Name, t.kind.Resource.GroupResource())
	}
	return err
}

func (p *pass) identityMayDelete(ctx context.Context, kind resource.Kind, key objectKey) (bool, error) {
	if p.WithoutWebhook {
		return true, nil
	}
	return p.Reviewer.Allowed(ctx, p.user(), "delete", kind.Resource.GroupResource(), key.namespace, key.name)
}
