package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
)

var claims = Kind{
	GroupVersionKind: ClaimKind.WithVersion("v1"),
	Resource:         corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"),
	Namespaced:       true,
}

// A growth is a claim template whose size is to rise.
type growth struct {
	template string
	// field is the size's place in the StatefulSet.
	field path
	size  apiresource.Quantity
}

// GrowVolumes handles larger sizes in a StatefulSet's volumeClaimTemplates,
// which the server refuses as an update. It expands the claims and deletes the
// StatefulSet without its pods, and then returns true: the caller is to create
// it again once it is gone. It may be called again after a crash at any point.
//
// A smaller size, or a claim that cannot be expanded, is a Rejection, and then
// nothing was touched. With no change of size, or with another immutable change
// beside it, the result is false and the caller goes on to Update.
func (c *Client) GrowVolumes(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured) (replacing bool, err error) {
	growths, err := growthsOf(desired, live)
	if err != nil || len(growths) == 0 {
		return false, err
	}
	if live.GetDeletionTimestamp() != nil {
		return true, nil
	}
	if onlySizes, err := c.checkReplacement(ctx, kind, desired, live, growths); !onlySizes {
		return false, err
	}
	existing, err := c.claimsOf(ctx, live)
	if err != nil {
		return false, err
	}
	for _, dryRun := range [][]string{dryRunAll, nil} {
		for _, g := range growths {
			for _, claim := range existing[g.template] {
				if err := c.expand(ctx, live, claim, g, dryRun); err != nil {
					return false, err
				}
			}
		}
		orphan := metav1.DeletePropagationOrphan
		options := metav1.DeleteOptions{PropagationPolicy: &orphan, DryRun: dryRun}
		if err := c.delete(ctx, kind, live.GetNamespace(), live.GetName(), live.GetUID(), options); err != nil {
			return false, err
		}
	}
	return true, nil
}

// WouldGrowVolumes reports whether GrowVolumes would replace the object, and changes
// nothing. It does not ask whether the claims can be expanded.
func (c *Client) WouldGrowVolumes(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured) (bool, error) {
	growths, err := growthsOf(desired, live)
	if err != nil || len(growths) == 0 {
		return false, err
	}
	return c.checkReplacement(ctx, kind, desired, live, growths)
}

func claimTemplates(set *unstructured.Unstructured) []map[string]any {
	return nested.Maps(set.Object, "spec", "volumeClaimTemplates")
}

// growthsOf compares the sizes of the claim templates that both objects have.
func growthsOf(desired, live *unstructured.Unstructured) ([]growth, error) {
	if kindOf(live) != StatefulSetKind {
		return nil, nil
	}
	var growths []growth
	current := claimTemplates(live)
	for i, template := range claimTemplates(desired) {
		name := nested.String(template, "metadata", "name")
		if i >= len(current) || name != nested.String(current[i], "metadata", "name") {
			return nil, nil
		}
		want, ok := asQuantity(claimSizePath.get(template))
		have, _ := asQuantity(claimSizePath.get(current[i]))
		if !ok || want.Cmp(have) == 0 {
			continue
		}
		field := slices.Concat(fieldPath("spec", "volumeClaimTemplates"), path{{index: i, byIndex: true}}, claimSizePath)
		if field.get(expected(normalize(desired), live, managersOf(live)).Object) == field.get(live.Object) {
			continue // It is in ignore-fields.
		}
		if want.Cmp(have) < 0 {
			return nil, rejectField(live, field.String(),
				fmt.Sprintf("cannot shrink from %s to %s; volumes only grow, so set it to %[1]s or more", &have, &want))
		}
		growths = append(growths, growth{template: name, field: field, size: want})
	}
	return growths, nil
}

// checkReplacement asks the server whether the sizes are the only immutable
// change, and whether the StatefulSet can be created again after it is deleted.
func (c *Client) checkReplacement(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured, growths []growth) (onlySizes bool, err error) {
	sameSizes := normalize(desired)
	for _, g := range growths {
		keepLive(sameSizes, live, []path{g.field})
	}
	_, err = c.DryRun(ctx, kind, sameSizes, live)
	if rejection := (*Rejection)(nil); errors.As(err, &rejection) && rejection.Immutable {
		return false, nil
	}
	if err == nil {
		err = c.CheckCreate(ctx, kind, desired)
	}
	return err == nil, err
}

// claimsOf returns a StatefulSet's claims by template, including those that
// scaling down left behind. Only their names tie them to it.
func (c *Client) claimsOf(ctx context.Context, set *unstructured.Unstructured) (map[string][]*unstructured.Unstructured, error) {
	list, err := c.resource(claims, set.GetNamespace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the claims of %s: %w", describe(set), err)
	}
	found := map[string][]*unstructured.Unstructured{}
	for _, template := range claimTemplates(set) {
		name := nested.String(template, "metadata", "name")
		for i := range list.Items {
			ordinal, ok := strings.CutPrefix(list.Items[i].GetName(), name+"-"+set.GetName()+"-")
			if _, err := strconv.ParseUint(ordinal, 10, 32); ok && err == nil {
				found[name] = append(found[name], &list.Items[i])
			}
		}
	}
	return found, nil
}

func (c *Client) expand(ctx context.Context, set, claim *unstructured.Unstructured, g growth, dryRun []string) error {
	if have, _ := asQuantity(claimSizePath.get(claim.Object)); have.Cmp(g.size) >= 0 || claim.GetDeletionTimestamp() != nil {
		return nil
	}
	_, err := c.patch(ctx, claims, claim, nested.AsMap(claimSizePath.set(nil, g.size.String())), dryRun)
	if !isPermanent(err) {
		return classify(err, claim)
	}
	_, reason := problemsOf(err, claim)
	if phase := nested.String(claim.Object, "status", "phase"); phase != string(corev1.ClaimBound) {
		reason = "it is " + phase + ", and only a bound claim can be expanded"
	} else if strings.Contains(reason, "must support resize") {
		reason = fmt.Sprintf("its StorageClass %q does not have allowVolumeExpansion", nested.String(claim.Object, "spec", "storageClassName"))
	}
	return &Rejection{
		Fields: []string{g.field.String()},
		Err:    fmt.Errorf("%s: %s cannot grow to %s, because claim %s cannot: %s", describe(set), g.field, &g.size, claim.GetName(), reason),
	}
}

// RetainClaims makes sure that deleting a StatefulSet leaves its claims. It
// makes no request for any other object.
func (c *Client) RetainClaims(ctx context.Context, kind Kind, live *unstructured.Unstructured) error {
	if kind.GroupKind() != StatefulSetKind || len(claimTemplates(live)) == 0 {
		return nil
	}
	whenDeleted := fieldPath("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	if whenDeleted.get(live.Object) == "Delete" {
		if _, err := c.patch(ctx, kind, live, nested.AsMap(whenDeleted.set(nil, "Retain")), nil); err != nil {
			return classify(err, live)
		}
	}
	// The StatefulSet controller frees the claims too, but later, and only those
	// of existing pods. This also runs under Retain, which a crash may have left.
	existing, err := c.claimsOf(ctx, live)
	if err != nil {
		return err
	}
	for _, group := range existing {
		for _, claim := range group {
			owners := claim.GetOwnerReferences()
			before := len(owners)
			owners = slices.DeleteFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == live.GetUID() })
			if len(owners) == before {
				continue
			}
			metadata := map[string]any{"resourceVersion": claim.GetResourceVersion(), "ownerReferences": owners}
			if _, err := c.patch(ctx, claims, claim, map[string]any{"metadata": metadata}, nil); err != nil {
				return classify(err, claim)
			}
		}
	}
	return nil
}
