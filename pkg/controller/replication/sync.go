package replication

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

const (
	fieldManager = "planwright-replication"
	syncTimeout  = time.Minute
	// deletionGrace outlasts a watch whose CRD was deleted, which an API server ends after a second.
	deletionGrace = 3 * time.Second
)

// The reasons of Events on an Instance.
const (
	eventEditOverwritten = "EditOverwritten"
	eventSourceDeleted   = "SourceDeleted"
)

func (s *session) sync(ctx context.Context, name cache.ObjectName) error {
	if s.cacheLags(name) {
		return nil // the write's own event is still to come
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	w := s.observe(name)
	next := decide(w)
	err := s.act(ctx, w, next)
	switch held := explain(err); {
	case next.verb == leave && w.covers(w.source):
		s.setOutcome(name, next.hold)
	case held == nil:
		s.clearOutcome(name, !w.covers(w.source))
	default:
		s.setOutcome(name, held)
		if held.reason == reasonPlanRunning {
			return nil // the end of the run is an event
		}
	}
	return err
}

func (s *session) cacheLags(name cache.ObjectName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	order, err := resourceversion.CompareResourceVersion(s.instances.LastStoreSyncResourceVersion(), s.written[name])
	if err == nil && order < 0 {
		return true
	}
	delete(s.written, name)
	return false
}

func (s *session) observe(name cache.ObjectName) *world {
	w := &world{terms: &s.terms}
	if cached, ok, _ := s.instances.GetByKey(name.String()); ok {
		w.local = cached.(*kudo.Instance)
	}
	if via := plan.MarksOf(w.local).Via(); via != "" {
		_, exists, _ := s.sources.GetByKey(via)
		w.orphaned = !exists
	}
	s.view.fill(w, name)
	if w.source != nil {
		key := ledgerKey(w.source)
		w.livedHere = s.ledger.knows(key)
		// Making it again would only have another subscription delete it again.
		w.fromHub = w.fromHub && !isLive(w.local) && !s.wouldDelete(key)
	}
	return w
}

func (s *session) act(ctx context.Context, w *world, next step) error {
	switch next.verb {
	case annotate:
		return s.write(ctx, next.instance)
	case copyContent:
		return s.copyContent(ctx, w, next.instance)
	case remove:
		return s.remove(ctx, next.instance)
	default:
		return nil
	}
}

func (s *session) copyContent(ctx context.Context, w *world, next *kudo.Instance) error {
	if w.pinnedToOtherContent() {
		return holdf(reasonVersionConflict, "the Instance here is pinned to other content of OperatorVersion %s than at the source; "+
			"upgrade the source to a higher version, or delete the Instance and that version here", w.source.VersionRef())
	}
	version, err := s.provideVersion(ctx, w.source)
	if err != nil {
		return err
	}
	if err := s.checkSameOperator(ctx, w, version); err != nil {
		return err
	}
	complete := w.withContent(next, &version.Spec)
	if err := s.write(ctx, next); err != nil {
		return err
	}
	if w.overwritesEdit() {
		s.Recorder.Eventf(w.local, corev1.EventTypeWarning, eventEditOverwritten,
			"The edit made in this cluster at %s was overwritten by the one of %s, from ReplicationSource %s",
			plan.MarksOf(w.local).Timestamp, plan.MarksOf(w.source).Timestamp, s.name)
	}
	if complete {
		s.arrived(timeOf(w.source))
	}
	return nil
}

func (s *session) write(ctx context.Context, next *kudo.Instance) (err error) {
	instances := s.Replicator.KudoV1beta1().Instances(next.Namespace)
	var written *kudo.Instance
	if next.UID == "" {
		written, err = instances.Create(ctx, next, metav1.CreateOptions{FieldManager: fieldManager})
	} else {
		written, err = instances.Update(ctx, next, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil // its event is still to come
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[cache.MetaObjectToName(next)] = written.ResourceVersion
	return nil
}

func (s *session) remove(ctx context.Context, local *kudo.Instance) error {
	if seen, unconfirmed := s.view.unconfirmed(ledgerKey(local)); unconfirmed {
		if wait := deletionGrace - s.Clock.Since(seen); wait > 0 {
			s.queue.AddAfter(cache.MetaObjectToName(local), wait)
			return nil
		}
		if intact, err := s.sourceIsIntact(ctx); !intact {
			return err
		}
	}
	// The resourceVersion is left out because status writes keep changing it.
	err := s.Replicator.KudoV1beta1().Instances(local.Namespace).Delete(ctx, local.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &local.UID}, PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err == nil {
		s.Recorder.Eventf(local, corev1.EventTypeNormal, eventSourceDeleted, "Deleting this Instance, because it was deleted at ReplicationSource %s", s.name)
	} else if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// sourceIsIntact is false if the source's Instances are going because their CRD is. Discovery
// shows that to any user: the kind is gone, or can no longer be created.
func (s *session) sourceIsIntact(ctx context.Context) (bool, error) {
	served, err := s.remote.kube.Discovery().ServerResourcesForGroupVersionWithContext(ctx, kudo.SchemeGroupVersion.String())
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("asking the source which kinds it serves: %w", err)
	}
	return slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool {
		return r.Name == "instances" && slices.Contains(r.Verbs, "create")
	}), nil
}

// explain says how a failed write shows in status. A lost race does not.
func explain(err error) *hold {
	if held, ok := errors.AsType[*hold](err); ok || err == nil {
		return held
	}
	// Admission gives a refusal that will pass the code of a conflict, so only the text tells them apart.
	_, refusal, denied := strings.Cut(err.Error(), "denied the request: ")
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsConflict(err) && denied:
		return holdf(reasonPlanRunning, "%s", refusal)
	case apierrors.IsConflict(err):
		return nil
	case apierrors.IsNotFound(err) && status != nil && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces":
		return holdf(reasonNamespaceMissing, "namespace %q does not exist in this cluster; create it, with the ServiceAccount that copies run as", status.ErrStatus.Details.Name)
	case denied && !apierrors.IsInternalError(err):
		return holdf(reasonRefused, "%s", refusal)
	}
	return holdf(reasonError, "%v", err)
}
