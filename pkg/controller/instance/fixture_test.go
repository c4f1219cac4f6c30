package instance

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kubefake "k8s.io/client-go/kubernetes/fake"
	metadatafake "k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	events "k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/catalog"
	kudofake "planwright.dev/planwright/pkg/generated/clientset/versioned/fake"
	"planwright.dev/planwright/pkg/generated/informers/externalversions"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/resource/resourcetest"
)

var (
	testKey          = identity.Key("a key of thirty-two bytes or more")
	db               = cache.NewObjectName("shop", "db")
	instanceResource = kudo.SchemeGroupVersion.WithResource("instances")
	secretResource   = corev1.SchemeGroupVersion.WithResource("secrets")
)

// world is a cluster of fake clientsets that holds the Instance shop/db. Every sync is
// made by a new controller, so each test also shows that nothing depends on memory.
type world struct {
	*resourcetest.Cluster
	t     *testing.T
	kube  *kubefake.Clientset
	kudo  *kudofake.Clientset
	clock *clocktesting.FakePassiveClock

	withoutWebhook bool
	// undeletable is a resource that the Instance's identity may not delete.
	undeletable string
	// failing is the write, as the log has it, that the API server refuses.
	failing string
	// passed is a version of the Instance that the informer has shown, but that no pass has seen.
	passed *kudo.Instance
	// started, if set, is given the controller ahead of the pass that is logged.
	started func(*Controller)

	log      []string
	events   []string
	looked   []string
	revision int
}

func newWorld(t *testing.T) *world {
	w := &world{
		Cluster: resourcetest.New(t, resourcetest.Kind("example.com/v1", "Widget"), resourcetest.Kind("kudo.dev/v1beta1", "Instance")), t: t,
		kube: kubefake.NewClientset(), kudo: kudofake.NewSimpleClientset(),
		clock: clocktesting.NewFakePassiveClock(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)),
	}
	w.kudo.PrependReactor("update", "instances", w.updateInstance)
	w.kube.PrependReactor("*", "secrets", w.writeSecret)
	w.kube.PrependReactor("create", "subjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SubjectAccessReview)
		asked := review.Spec.ResourceAttributes.Resource
		review.Status.Allowed = asked != "*" && asked != w.undeletable
		return true, review, nil
	})
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// note logs a write to the controller's books, after the objects' writes that came before it.
func (w *world) note(write string) error {
	w.log = append(append(w.log, w.Writes()...), write)
	if write == w.failing {
		w.failing = ""
		return apierrors.NewServiceUnavailable("the test refuses " + write)
	}
	return nil
}

func (w *world) nextRevision() string {
	w.revision++
	return strconv.Itoa(w.revision)
}

func (w *world) updateInstance(action clienttesting.Action) (bool, runtime.Object, error) {
	sent, stored := action.(clienttesting.UpdateAction).GetObject().(*kudo.Instance).DeepCopy(), w.instance()
	if sent.ResourceVersion != stored.ResourceVersion {
		return true, nil, apierrors.NewConflict(instanceResource.GroupResource(), sent.Name, nil)
	}
	write := fmt.Sprint("finalizers ", sent.Finalizers)
	switch {
	case action.GetSubresource() == "status":
		write, stored.Status = "status", sent.Status
	case !equality.Semantic.DeepEqual(sent.Spec, stored.Spec):
		write, stored.Spec = strings.TrimSpace("planExecution "+sent.Spec.PlanExecution.PlanName), sent.Spec
		stored.Generation++
	default:
		stored.Finalizers = sent.Finalizers
	}
	if err := w.note(write); err != nil {
		return true, nil, err
	}
	w.store(stored)
	return true, stored.DeepCopy(), nil
}

func (w *world) writeSecret(action clienttesting.Action) (bool, runtime.Object, error) {
	switch action.GetVerb() {
	case "create", "update":
		secret := action.(clienttesting.CreateAction).GetObject().(*corev1.Secret)
		secret.ResourceVersion = w.nextRevision()
		write := "record"
		if secret.Name == record.OnceSecretName(db.Name) {
			write = "once"
		}
		err := w.note(write)
		return err != nil, nil, err
	case "delete":
		return false, nil, w.note("delete Secret " + action.(clienttesting.DeleteAction).GetName())
	}
	return false, nil, nil
}

func (w *world) instance() *kudo.Instance {
	obj, err := w.kudo.Tracker().Get(instanceResource, db.Namespace, db.Name)
	w.must(err)
	return obj.(*kudo.Instance)
}

func (w *world) store(instance *kudo.Instance) {
	instance.ResourceVersion = w.nextRevision()
	w.must(w.kudo.Tracker().Update(instanceResource, instance, instance.Namespace))
}

func (w *world) addVersion(version *testenv.VersionBuilder) string {
	stored := version.DeepCopy()
	stored.Namespace = db.Namespace
	w.must(w.kudo.Tracker().Add(stored))
	return stored.Name
}

// create stores a version and the Instance, as admission would let it through.
func (w *world) create(version *testenv.VersionBuilder, edits ...func(*kudo.Instance)) {
	instance := testenv.NewInstance(db.Name, w.addVersion(version), edits...)
	instance.Namespace, instance.UID, instance.Generation, instance.ResourceVersion = db.Namespace, "db-uid", 1, w.nextRevision()
	if w.admit(nil, instance); version.Spec.HasPlan(kudo.CleanupPlan) {
		instance.Finalizers = []string{kudo.CleanupFinalizer}
	}
	w.must(w.kudo.Tracker().Add(instance))
}

// install is create, and a sync.
func (w *world) install(version *testenv.VersionBuilder, edits ...func(*kudo.Instance)) {
	w.create(version, edits...)
	w.must(w.sync())
}

// edit changes the Instance's spec as a user.
func (w *world) edit(edit func(*kudo.InstanceSpec)) {
	old, instance := w.instance(), w.instance()
	edit(&instance.Spec)
	w.admit(old, instance)
	instance.Generation++
	w.store(instance)
}

func (w *world) admit(old, instance *kudo.Instance) {
	if w.withoutWebhook {
		return
	}
	version, err := w.kudo.KudoV1beta1().OperatorVersions(db.Namespace).Get(w.t.Context(), instance.Spec.OperatorVersion.Name, metav1.GetOptions{})
	w.must(err)
	decision, err := plan.Schedule(plan.Edit{Old: old, New: instance, NewVersion: version, User: "alice", RunUID: types.UID("run-" + w.nextRevision())})
	w.must(err)
	instance.Spec = decision.Spec
	instance.Spec.RequestedBy, instance.Spec.OperatorVersionDigest = &kudo.Requester{Name: "alice"}, catalog.ContentDigest(&version.Spec)
	testKey.Sign(instance)
}

func (w *world) trigger(name string) {
	w.edit(func(spec *kudo.InstanceSpec) { spec.PlanExecution.PlanName = name })
}

func (w *world) set(name, value string) {
	w.edit(func(spec *kudo.InstanceSpec) { spec.Parameters = map[string]string{name: value} })
}

func (w *world) upgrade(version *testenv.VersionBuilder) {
	name := w.addVersion(version)
	w.edit(func(spec *kudo.InstanceSpec) { spec.OperatorVersion.Name = name })
}

// delete marks the Instance as deleted, with finalizers of the garbage collector if any.
func (w *world) delete(finalizers ...string) {
	instance := w.instance()
	instance.DeletionTimestamp, instance.Finalizers = new(metav1.NewTime(w.clock.Now())), append(instance.Finalizers, finalizers...)
	instance.Generation++
	w.store(instance)
}

func (w *world) wait(d time.Duration) { w.clock.SetTime(w.clock.Now().Add(d)) }

func (w *world) loseRecord() {
	w.must(w.kube.Tracker().Delete(secretResource, db.Namespace, record.SecretName(w.instance())))
}

// put stores an object as someone else. It goes into the Instance's namespace if its kind has one.
func (w *world) put(manifest string) {
	obj := resourcetest.Parse(w.t, manifest)
	if w.KindOf(obj).Namespaced {
		obj.SetNamespace(db.Namespace)
	}
	w.Put("kubectl-create", obj)
}

func (w *world) endJob(name, condition string) {
	w.Edit("job-controller", "Job", "shop/"+name, fmt.Sprintf(`status: {conditions: [{type: %s, status: "True", reason: Test}]}`, condition))
}

// sync starts a controller, has it make one pass, and stops it.
func (w *world) sync() error {
	ctx, stop := context.WithCancel(w.t.Context())
	informers := externalversions.NewSharedInformerFactory(w.kudo, 0)
	clients := Clients{Kube: w.kube, Kudo: w.kudo, Dynamic: w.Dynamic, Metadata: metadatafake.NewSimpleMetadataClient(metadatafake.NewTestScheme())}
	recorder := events.NewFakeRecorder(100)
	c, err := New(Config{
		Own: clients, Tenant: clients, Informers: informers, Discovery: w.Discovery, Key: testKey, Recorder: recorder, Clock: w.clock,
		Catalog:  catalog.New(informers.Kudo().V1beta1().OperatorVersions().Lister(), w.kudo),
		Reviewer: identity.NewReviewer(w.kube), WithoutWebhook: w.withoutWebhook,
	})
	w.must(err)
	c.readFile = func(_ context.Context, _, _, path string) ([]byte, error) {
		return []byte("content " + w.nextRevision()), w.note("exec " + path)
	}
	var wg sync.WaitGroup
	defer informers.Shutdown()
	defer wg.Wait()
	defer stop()
	informers.StartWithContext(ctx)
	wg.Go(func() { c.records.Run(ctx) })
	wg.Go(func() { c.watches.Run(ctx) })
	wg.Go(func() { c.queue.Run(ctx, 0) })
	cache.WaitFor(ctx, "", append(c.synced, c.records.HasSyncedChecker())...)

	if w.passed != nil {
		c.instanceUpdated(w.passed, w.passed)
	}
	if w.started != nil {
		w.started(c)
	}
	w.Writes()
	w.log, w.events = nil, nil
	err = c.sync(ctx, db)
	w.log = append(w.log, w.Writes()...)
	for len(recorder.Events) > 0 {
		w.events = append(w.events, <-recorder.Events)
	}
	return err
}

// row is a state of the world, and all that one sync of it must do.
type row struct {
	name    string
	arrange func(w *world)
	// writes lists every write, in order.
	writes []string
	// events lists the reason of every Event, in order.
	events []string
	// ready is the reason of the Ready condition, and message a part of any condition's message.
	ready, message string
	// err is a part of the sync's error.
	err   string
	check func(t *testing.T, w *world)
}

func runRows(t *testing.T, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			r.arrange(w)
			if err := w.sync(); (err == nil) != (r.err == "") || err != nil && !strings.Contains(err.Error(), r.err) {
				t.Errorf("sync returned %v, want %q", err, r.err)
			}
			expect(t, "writes", w.log, r.writes...)
			var reasons []string
			for _, event := range w.events {
				reasons = append(reasons, strings.Fields(event)[1])
			}
			expect(t, "Events", reasons, r.events...)
			conditions := w.instance().Status.Conditions
			if ready := meta.FindStatusCondition(conditions, kudo.ConditionReady); r.ready != "" &&
				(ready == nil || ready.Reason != r.ready || ready.ObservedGeneration != w.instance().Generation) {
				t.Errorf("Ready is %+v, want %s at generation %d", ready, r.ready, w.instance().Generation)
			}
			if r.message != "" && !slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return strings.Contains(c.Message, r.message) }) {
				t.Errorf("no condition says %q: %+v", r.message, conditions)
			}
			if r.check != nil {
				r.check(t, w)
			}
		})
	}
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// inventoryIs checks the names in the inventory. One that is not maintained is in parentheses.
func inventoryIs(want ...string) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		var got []string
		for _, entry := range w.instance().Status.Inventory {
			if entry.Maintained {
				got = append(got, entry.Name)
			} else {
				got = append(got, "("+entry.Name+")")
			}
		}
		expect(t, "inventory", got, want...)
	}
}

// historyIs checks each run's plan, status and reason, newest first.
func historyIs(want ...string) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		var got []string
		for _, run := range w.instance().Status.History {
			got = append(got, strings.TrimSpace(fmt.Sprint(run.Plan, " ", run.Status, " ", run.Reason)))
		}
		expect(t, "history", got, want...)
	}
}

// fieldIs checks a field of an object in the Instance's namespace.
func fieldIs(kind, name, path, want string) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		got, _, _ := unstructured.NestedFieldNoCopy(w.Get(kind, "shop/"+name).Object, strings.Split(path, ".")...)
		expect(t, kind+" "+name+" "+path, []string{fmt.Sprint(got)}, want)
	}
}

// annotated adds an annotation of ours to a manifest in block style.
func annotated(manifest, name, value string) string {
	return strings.Replace(manifest, "metadata:\n", fmt.Sprintf("metadata:\n  annotations: {planwright.dev/%s: %q}\n", name, value), 1)
}

func object(apiVersion, kind, name string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n", apiVersion, kind, name)
}

var (
	configMap   = testenv.ConfigMap("config", "{{ .Params.value }}")
	clusterRole = object("rbac.authorization.k8s.io/v1", "ClusterRole", "reader")
	claim       = object("v1", "PersistentVolumeClaim", "data")
)

// deploys returns a version whose deploy plan applies each manifest in a step of its own.
func deploys(version string, manifests ...string) *testenv.VersionBuilder {
	builder := testenv.Version("app", version).Param("value", "one")
	var tasks []string
	for i, manifest := range manifests {
		tasks = append(tasks, "task"+strconv.Itoa(i))
		builder.Apply(tasks[i], manifest)
	}
	return builder.Plan(kudo.DeployPlan, tasks...)
}

// The reasons of the Events of a run that starts and ends in one pass.
var wholeRun = []string{eventPlanStarted, eventPlanFinished}
