package instance

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/record"
)

// pass is one sync of one Instance.
type pass struct {
	*Controller
	key    cache.ObjectName
	memory *memory

	// instance is the newest version that the API server has shown us. It is never modified.
	instance *kudo.Instance
	// spec is what the pass acts on, and generation the one that its status describes.
	spec       kudo.InstanceSpec
	generation int64
	// refusal is set if the stored spec may not be acted on.
	refusal *refusal

	// status is what save will write, and run the progress of the run that has not ended, if any.
	status kudo.InstanceStatus
	run    *kudo.PlanStatus
	// afterSave holds what may be announced only once status says so too.
	afterSave []func()

	// record is empty if it is lost, and never nil.
	record *record.Record
	// finalizing is true if the Instance was being deleted when the pass began.
	finalizing bool
	// recovered is true if the run was found in the record alone.
	recovered bool

	// applied holds the objects that this pass has just written or found up to date.
	applied map[objectKey]*unstructured.Unstructured
	// kinds and tracked are what the next pass must be woken for.
	kinds   []schema.GroupVersionResource
	tracked []owner.Reference
	// released is true once the Instance has been let go, and has no status to write.
	released bool
}

func (c *Controller) sync(ctx context.Context, key cache.ObjectName) error {
	cached, err := c.instances.Instances(key.Namespace).Get(key.Name)
	if apierrors.IsNotFound(err) {
		c.unsubscribe(key)
		c.memories.forget(key)
		return nil
	}
	if err != nil {
		return err
	}
	p, err := c.newPass(key, cached)
	if err != nil {
		return err
	}
	err = p.reconcile(ctx)
	if p.released {
		// The memory stays, or a cache that is behind would have the cleanup plan run again.
		c.unsubscribe(key)
		p.memory.kinds, p.memory.references = nil, nil
		return err
	}
	p.subscribe(err == nil)
	p.report()
	err = errors.Join(err, p.save(ctx))
	// Errors that did not keep the Instance from getting on must not slow its later steps.
	if reached := milestoneOf(p.instance); reached != p.memory.milestone {
		p.memory.milestone = reached
		c.queue.ResetBackoff(key)
	}
	return p.redactError(err)
}

func (c *Controller) newPass(key cache.ObjectName, cached *kudo.Instance) (*pass, error) {
	memory, instance := c.memories.of(cached)
	books, err := c.records.Get(instance)
	if errors.Is(err, record.ErrLost) {
		books = &record.Record{}
	} else if err != nil {
		return nil, err
	}
	p := &pass{
		Controller: c, key: key, memory: memory, record: books,
		instance: instance, spec: instance.Spec, generation: instance.Generation, finalizing: instance.DeletionTimestamp != nil,
		status:  *instance.Status.DeepCopy(),
		applied: map[objectKey]*unstructured.Unstructured{},
	}
	p.findRun()
	return p, nil
}

func (p *pass) reconcile(ctx context.Context) error {
	if err := p.admit(ctx); err != nil {
		return err
	}
	if p.instance.DeletionTimestamp != nil {
		return p.finalize(ctx)
	}
	if !p.mayAct() {
		return nil
	}
	if err := p.takeOver(ctx); err != nil {
		p.setReady(metav1.ConditionFalse, kudo.ReasonResourceNotReady, "taking the Instance over from KUDO: "+err.Error())
		return err
	}
	if err := p.runPlans(ctx); err != nil || p.busy() || p.deletedMeanwhile() {
		return err
	}
	// What only a run needed must not go on being watched.
	p.kinds, p.tracked = nil, nil
	return p.maintain(ctx)
}

// deletedMeanwhile reports whether the Instance's deletion has become known since the pass began.
func (p *pass) deletedMeanwhile() bool {
	cached, err := p.instances.Instances(p.key.Namespace).Get(p.key.Name)
	return !p.finalizing && (err != nil || cached.UID != p.instance.UID || cached.DeletionTimestamp != nil || p.instance.DeletionTimestamp != nil)
}

func (c *Controller) unsubscribe(key cache.ObjectName) {
	c.watches.Use(key, nil)
	c.references.Track(key, nil)
}

// asTenant returns the context for requests on behalf of the Instance's identity.
func (p *pass) asTenant(ctx context.Context) context.Context {
	return identity.As(ctx, p.user())
}

// user is the Instance's identity. A run that the spec has moved on from keeps its own.
func (p *pass) user() kudo.Requester {
	if p.prepared() && p.spec.PlanExecution.UID != p.run.UID {
		return p.record.Run.User
	}
	return identity.Of(p.accepted())
}

// accepted returns the Instance with the spec that the pass acts on.
func (p *pass) accepted() *kudo.Instance {
	instance := *p.instance
	instance.Spec = p.spec
	return &instance
}

// stamp is the time as status stores it.
func (p *pass) stamp() metav1.Time {
	return metav1.NewTime(p.Clock.Now()).Rfc3339Copy()
}

// reached reports whether a time has come, and otherwise asks for a pass when it does.
func (p *pass) reached(t time.Time) bool {
	delay := t.Sub(p.Clock.Now())
	if delay > 0 {
		p.queue.AddAfter(p.key, delay)
	}
	return delay <= 0
}

// watch makes a kind's objects readable from the cache, and has them wake the Instance.
func (p *pass) watch(kind schema.GroupVersionResource) {
	if !slices.Contains(p.kinds, kind) {
		p.kinds = append(p.kinds, kind)
	}
	if !slices.Contains(p.memory.kinds, kind) {
		p.memory.kinds = append(p.memory.kinds, kind)
		p.watches.Use(p.key, slices.Clone(p.memory.kinds))
	}
}

// track has an object that no watch shows wake the Instance.
func (p *pass) track(ref owner.Reference) {
	if !slices.Contains(p.tracked, ref) {
		p.tracked = append(p.tracked, ref)
	}
}

// subscribe settles what wakes the Instance. Only a pass that came to rest knows all the kinds that it needs.
func (p *pass) subscribe(finished bool) {
	if finished && !p.busy() && len(p.kinds) < len(p.memory.kinds) {
		p.memory.kinds = p.kinds
		p.watches.Use(p.key, slices.Clone(p.kinds))
	}
	added := slices.ContainsFunc(p.tracked, func(ref owner.Reference) bool { return !slices.Contains(p.memory.references, ref) })
	if added || finished && len(p.tracked) < len(p.memory.references) {
		p.memory.references = p.tracked
		p.references.Track(p.key, p.tracked)
	}
	if added {
		// The object may have changed between our read and now.
		p.queue.Add(p.key)
	}
}
