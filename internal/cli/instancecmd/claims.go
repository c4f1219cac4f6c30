package instancecmd

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/resource"
)

// claims are the PersistentVolumeClaims of an Instance and its children, as NAMESPACE/NAME.
type claims struct {
	deleted, kept sets.Set[string]
	visited       sets.Set[types.UID]
}

// printClaims says what deleting the Instance does to its volumes.
func printClaims(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	c := claims{deleted: sets.New[string](), kept: sets.New[string](), visited: sets.New[types.UID]()}
	if err := c.add(ctx, s, instance); apierrors.IsForbidden(err) {
		s.Env.Warnf("the list of volume claims may be incomplete: %v", err)
	} else if err != nil {
		return fmt.Errorf("finding the Instance's volume claims: %w", err)
	}
	printNames(s, "These PersistentVolumeClaims are deleted with the Instance:", c.deleted)
	printNames(s, "These PersistentVolumeClaims are kept:", c.kept.Difference(c.deleted))
	return nil
}

func printNames(s *cluster.Session, heading string, names sets.Set[string]) {
	if len(names) > 0 {
		s.Printf("%s", heading)
	}
	for _, name := range sets.List(names) {
		s.Printf("  %s", name)
	}
}

func (c *claims) add(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	c.visited.Insert(instance.UID)
	var children []kudo.InventoryEntry
	doomed, namespaces := sets.New[types.UID](), sets.New[string]()
	for _, entry := range instance.Status.Inventory {
		if !entry.Keep {
			doomed.Insert(entry.UID)
		}
		switch {
		case entry.Kind == "PersistentVolumeClaim":
			c.addApplied(ctx, s, entry)
		case entry.Kind == "StatefulSet":
			namespaces.Insert(entry.Namespace)
		case cluster.IsInstance(entry) && !entry.Keep && !c.visited.Has(entry.UID):
			children = append(children, entry)
		}
	}
	// A StatefulSet's claims outlive it, unless its retention policy has made it their owner.
	for _, namespace := range sets.List(namespaces) {
		list, err := s.Kube.CoreV1().PersistentVolumeClaims(namespace).List(ctx, cluster.LabelledFor(instance))
		if err != nil {
			return err
		}
		for i := range list.Items {
			claim, fate := &list.Items[i], c.kept
			if slices.ContainsFunc(claim.OwnerReferences, func(ref metav1.OwnerReference) bool { return doomed.Has(ref.UID) }) {
				fate = c.deleted
			}
			fate.Insert(namespace + "/" + claim.Name)
		}
	}
	for _, entry := range children {
		child, err := s.Kudo.KudoV1beta1().Instances(entry.Namespace).Get(ctx, entry.Name, metav1.GetOptions{})
		if err == nil && child.UID == entry.UID {
			err = c.add(ctx, s, child)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// addApplied adds a claim that the Instance applied itself. It may have been marked keep by hand since.
// One that cannot be read is listed as the inventory has it.
func (c *claims) addApplied(ctx context.Context, s *cluster.Session, entry kudo.InventoryEntry) {
	claim, err := s.Kube.CoreV1().PersistentVolumeClaims(entry.Namespace).Get(ctx, entry.Name, metav1.GetOptions{})
	fate := c.deleted
	if entry.Keep || err == nil && resource.Flag(claim, kudo.KeepAnnotation) {
		fate = c.kept
	}
	fate.Insert(entry.Namespace + "/" + entry.Name)
}
