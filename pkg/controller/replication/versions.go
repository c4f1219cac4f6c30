package replication

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

// provideVersion sees to it that this cluster has the very content that the source's Instance
// is pinned to, and returns its version. It never changes or replaces what is here.
func (s *session) provideVersion(ctx context.Context, source *kudo.Instance) (*kudo.OperatorVersion, error) {
	ref, pinned := source.VersionRef(), source.Spec.OperatorVersionDigest
	local, err := s.Catalog.Resolve(ctx, ref, pinned)
	if apierrors.IsNotFound(err) {
		if err := s.copyVersions(ctx, source); err != nil {
			return nil, err
		}
		local, err = s.Catalog.Resolve(ctx, ref, pinned)
	}
	if err != nil {
		return nil, err
	}
	if local.Digest != pinned {
		return nil, holdf(reasonVersionConflict, "OperatorVersion %s or a dependency has other content here than at the source; "+
			"delete it here if nothing uses it, or upgrade the source to a higher version", ref)
	}
	return local.Version, nil
}

func (s *session) copyVersions(ctx context.Context, source *kudo.Instance) error {
	ref := source.VersionRef()
	if !s.reaches(ref.Namespace) {
		return holdf(reasonVersionMissing, "OperatorVersion %s is outside spec.namespaces; add its namespace, or install the package there", ref)
	}
	resolved, err := s.versions.Resolve(ctx, ref, "")
	switch {
	case apierrors.IsNotFound(err), err == nil && resolved.Digest != source.Spec.OperatorVersionDigest:
		return holdf(reasonVersionMissing, "OperatorVersion %s or a dependency is gone from the source, or has changed there; restore it, or upgrade to another version", ref)
	case err != nil:
		return fmt.Errorf("reading OperatorVersion %s from the source: %w", ref, err)
	}
	for _, version := range resolved.All {
		if err := s.copyOperator(ctx, ref.Namespace, version.Spec.Operator.Name); err != nil {
			return err
		}
		copied := &kudo.OperatorVersion{ObjectMeta: metav1.ObjectMeta{Name: version.Name, Labels: version.Labels}, Spec: version.Spec}
		_, err := s.Replicator.KudoV1beta1().OperatorVersions(ref.Namespace).Create(ctx, copied, metav1.CreateOptions{FieldManager: fieldManager})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

// copyOperator does without an Operator that the source does without.
func (s *session) copyOperator(ctx context.Context, namespace, name string) error {
	if name == "" {
		return nil
	}
	operator, err := s.remote.kudo.KudoV1beta1().Operators(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading Operator %s/%s from the source: %w", namespace, name, err)
	}
	copied := &kudo.Operator{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: operator.Labels}, Spec: operator.Spec}
	_, err = s.Replicator.KudoV1beta1().Operators(namespace).Create(ctx, copied, metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// checkSameOperator keeps another application that reuses a name from upgrading the copy of the first.
func (s *session) checkSameOperator(ctx context.Context, w *world, version *kudo.OperatorVersion) error {
	if w.local == nil || plan.Line(w.local) == plan.Line(w.source) {
		return nil
	}
	current, err := s.Catalog.Get(ctx, w.local.VersionRef())
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err == nil && current.Spec.Operator.Name != version.Spec.Operator.Name:
		return holdf(reasonConflict, "the source now uses this name for operator %q, and the copy here is of %q; delete the copy to make room",
			version.Spec.Operator.Name, current.Spec.Operator.Name)
	}
	return err
}
