package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/catalog"
)

// versions are the OperatorVersions of an edit. Either is nil if it does not exist.
type versions struct {
	old, current *kudo.OperatorVersion
	// digest is what the Instance is pinned to after the edit.
	digest string
}

// loadVersions pins a digest when a version is chosen, and otherwise keeps the stored one.
func (h *handler) loadVersions(ctx context.Context, e *edit) (versions, error) {
	ref := e.settled.VersionRef()
	if e.vouched && !e.upgrades() && e.old.Spec.OperatorVersionDigest != "" {
		current, err := h.Catalog.Get(ctx, ref)
		return versions{current: current, digest: e.old.Spec.OperatorVersionDigest}, utilerrors.FilterOut(err, apierrors.IsNotFound)
	}
	// Rights come first, so that a refusal tells nothing about another namespace.
	if err := h.checkGet(ctx, e, ref.Namespace, ref.Name); err != nil {
		return versions{}, err
	}
	v, err := h.pin(ctx, e)
	if err == nil && e.upgrades() {
		v.old, err = h.Catalog.Get(ctx, e.old.VersionRef())
	}
	return v, utilerrors.FilterOut(err, apierrors.IsNotFound)
}

func (h *handler) pin(ctx context.Context, e *edit) (versions, error) {
	ref := e.settled.VersionRef()
	expected, hint := e.submitted.Annotations[kudo.ExpectedDigestAnnotation], e.submitted.Spec.OperatorVersionDigest
	if e.old != nil && hint == e.old.Spec.OperatorVersionDigest {
		hint = "" // merely carried along by a patch
	}
	resolved, err := h.Catalog.Resolve(ctx, ref, cmp.Or(expected, hint))
	switch {
	case err == nil && expected != "" && resolved.Digest != expected:
		return versions{}, invalid("OperatorVersion %s does not have the content that annotation %s demands; restore that content, or remove the annotation",
			ref, kudo.ExpectedDigestAnnotation)
	case err == nil:
		return versions{current: resolved.Version, digest: resolved.Digest}, nil
	case !isBrokenGraph(err):
		return versions{}, err
	}
	// Schedule reports a missing version, unless the edit can do without one, as suspending can.
	if _, getErr := h.Catalog.Get(ctx, ref); getErr != nil || e.old != nil && !e.upgrades() {
		return versions{}, utilerrors.FilterOut(getErr, apierrors.IsNotFound)
	}
	return versions{}, invalid("OperatorVersion %s cannot be used: %v; install the package with `kubectl planwright install`, which checks and stores its dependencies", ref, err)
}

// checkVersionUse checks that a new requester may read all that will run as them, and warns
// if the run that they start is bound to fail.
func (h *handler) checkVersionUse(ctx context.Context, e *edit, started bool) error {
	ref, pinned := e.settled.VersionRef(), e.settled.Spec.OperatorVersionDigest
	if err := h.checkGet(ctx, e, ref.Namespace, ref.Name); err != nil {
		return err
	}
	resolved, err := h.Catalog.Resolve(ctx, ref, pinned)
	if err != nil && !isBrokenGraph(err) {
		return err
	}
	if started && (err != nil || resolved.Digest != pinned) {
		e.warnings = append(e.warnings, fmt.Sprintf("OperatorVersion %s or a dependency has changed since it was chosen, so the plan will not run; restore it, or upgrade to another version", ref))
	}
	if err == nil {
		for _, version := range resolved.All {
			if err := h.checkGet(ctx, e, ref.Namespace, version.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func isBrokenGraph(err error) bool {
	return apierrors.IsNotFound(err) || errors.As(err, new(*catalog.CycleError))
}
