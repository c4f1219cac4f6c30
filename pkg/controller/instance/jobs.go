package instance

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/resource"
)

// interruptions are the reasons for which a run takes its running Jobs along.
var interruptions = []string{kudo.ReasonCancelled, kudo.ReasonTimedOut, kudo.ReasonSuperseded, kudo.ReasonSkipped}

// endJobs stops the Jobs of a run that was interrupted, and gives the others the TTL that was withheld from them.
func (p *pass) endJobs(ctx context.Context) error {
	interrupted := slices.Contains(interruptions, p.run.Reason)
	for _, entry := range slices.Clone(p.status.Inventory) {
		key := keyOf(entry)
		if !key.runsOnce() || !record.FromRun(entry.Revision, p.run.UID) {
			continue
		}
		manifest, known := p.record.Manifest(entry)
		expires := known && hasTTL(manifest)
		if !interrupted && !expires {
			continue
		}
		kind, live, err := p.locateLive(ctx, entry)
		switch {
		case err != nil:
		case live == nil:
			p.strike(key)
		case interrupted && (isRunningJob(live) || isPipePod(live)):
			if err = p.discard(ctx, kind, live); err == nil {
				p.strike(key)
			}
		case expires && !hasTTL(live):
			err = p.restoreTTL(ctx, p.targetFor(kind, manifest, entry), live)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) restoreTTL(ctx context.Context, t *target, live *unstructured.Unstructured) error {
	err := t.took(p.tenant.Update(p.asTenant(ctx), t.kind, t.desired, live))
	// A Job that lingers is no reason to keep the run from ending.
	if fatalReason(err) != "" || apierrors.IsForbidden(err) {
		p.event(warning, eventApplyWarning, fmt.Sprintf("%s does not get its %s: %v", t.key.describe(), ttlField, err))
		return nil
	}
	return err
}

func hasTTL(job *unstructured.Unstructured) bool {
	return nested.Value(job.Object, "spec", ttlField) != nil
}

func isRunningJob(live *unstructured.Unstructured) bool {
	return live.GroupVersionKind().GroupKind() == resource.JobKind && resource.HealthOf(live).State == resource.Progressing
}

// propagationFor lets a running Job keep its name until its pods have stopped, so that the next run's Job waits for them.
func propagationFor(live *unstructured.Unstructured) metav1.DeletionPropagation {
	if isRunningJob(live) {
		return metav1.DeletePropagationForeground
	}
	return metav1.DeletePropagationBackground
}
