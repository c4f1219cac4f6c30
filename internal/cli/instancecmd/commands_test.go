package instancecmd

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	fakediscovery "k8s.io/client-go/discovery/fake"

	"planwright.dev/planwright/internal/cli/fakecluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/packages"
)

const operatorFile = `name: db
operatorVersion: %s
kubernetesVersion: %s
tasks: [{name: nothing, kind: Dummy, spec: {done: true}}]
plans:
  deploy: &plan {strategy: serial, phases: [{name: main, strategy: serial, steps: [{name: all, tasks: [nothing]}]}]}
  resize: *plan
  upgrade: *plan
`

const paramsFile = `parameters:
- {name: SIZE, type: integer, default: 1, trigger: resize}
- {name: TLS, type: boolean, default: false}
- {name: MOTD, default: hello}
`

func packageDir(t *testing.T, version, kubernetes string) string {
	return fakecluster.Folder(t, map[string]string{"operator.yaml": fmt.Sprintf(operatorFile, version, kubernetes), "params.yaml": paramsFile})
}

type (
	objects = []runtime.Object
	expect  = fakecluster.Expect
)

func TestVerbs(t *testing.T) {
	paths := strings.NewReplacer(
		"V0", packageDir(t, "0.9.0", "1.30.0"), "V1", packageDir(t, "1.0.0", "1.30.0"), "V2", packageDir(t, "2.0.0", "1.30.0"),
		"FUTURE", packageDir(t, "1.0.0", "1.99.0"),
		"FILE", filepath.Join(fakecluster.Folder(t, map[string]string{"p.yaml": "\ufeffTLS: yes\r\nMOTD: 1.10\r\n"}), "p.yaml"))
	loaded, err := packages.Load(paths.Replace("V1"))
	if err != nil {
		t.Fatal(err)
	}
	v1, operator := loaded.Version, loaded.Operator
	v1.Namespace, operator.Namespace = fakecluster.Namespace, fakecluster.Namespace
	edited := v1.DeepCopy()
	edited.Spec.ConnectionString = "other content"
	parent := &kudo.OperatorVersion{ObjectMeta: metav1.ObjectMeta{Namespace: fakecluster.Namespace, Name: "app-1.0.0"}}
	parent.Spec.Tasks = []kudo.Task{{Kind: kudo.KudoOperatorTask, Spec: kudo.TaskSpec{KudoOperatorTaskSpec: kudo.KudoOperatorTaskSpec{Package: "db", OperatorVersion: "1.0.0"}}}}

	db := fakecluster.Instance()
	configured := fakecluster.Instance(func(i *kudo.Instance) {
		i.Spec.Parameters = map[string]string{"SIZE": "2", "MOTD": "hi"}
		i.Spec.Schedules = []kudo.Schedule{{Plan: "resize", Cron: "@daily"}}
	})
	withClaims := fakecluster.Instance(func(i *kudo.Instance) {
		i.Status.Inventory = []kudo.InventoryEntry{
			{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "scratch", UID: "1"},
			{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "backups", UID: "2", Keep: true},
			{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "marked", UID: "3"},
			{Kind: "StatefulSet", Namespace: "shop", Name: "db", UID: "set"},
		}
	})
	claim := func(name string, owners ...metav1.OwnerReference) runtime.Object {
		return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{kudo.InstanceLabel: "db"}, OwnerReferences: owners}}
	}
	markedByHand := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "marked", Annotations: map[string]string{kudo.KeepAnnotation: "true"}}}
	denied := func(reason metav1.StatusReason) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Reason: reason, Message: `admission webhook "instances.planwright.dev" denied the request: not so`}}
	}
	stale := apierrors.NewConflict(schema.GroupResource{}, "db", errors.New("modified"))
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	const storeOperator, storeV1, storeV2 = "create operators db", "create operatorversions db-1.0.0", "create operatorversions db-2.0.0"

	tests := []struct {
		name, command string
		world         objects
		// failing is the verb whose next request on Instances fails with failure.
		failing string
		failure error
		want    expect
	}{
		{name: "install", command: "install V1", want: expect{Writes: []string{storeOperator, storeV1, "create instances db-instance"}, Out: "instance shop/db-instance created"}},
		{name: "install only the package", command: "install V1 --skip-instance", want: expect{Writes: []string{storeOperator, storeV1}}},
		{name: "install a stored package", command: "install V1 --instance two", world: objects{operator, v1, db}, want: expect{Writes: []string{"create instances two"}, Out: "db-1.0.0 unchanged"}},
		{name: "install from the cluster", command: "install db --in-cluster --instance two", world: objects{v1}, want: expect{Writes: []string{"create instances two"}}},
		{name: "install what the cluster lacks", command: "install db --in-cluster --operator-version 3.0.0", world: objects{v1}, want: expect{Err: "no matching OperatorVersion"}},
		{name: "install into a new namespace", command: "install V1 --create-namespace --skip-instance", want: expect{Writes: []string{"create namespaces shop", storeOperator, storeV1}}},
		{name: "install as a dry run", command: "install V1 --dry-run=server", want: expect{Out: "Plan deploy would run."}},
		{name: "install twice", command: "install V1 --instance db", world: objects{db}, want: expect{Err: "already exists"}},
		{name: "install under a bad name", command: "install V1 --instance My_DB", want: expect{Err: "not a valid name"}},
		{name: "install with a bad value", command: "install V1 -p SIZE=big", want: expect{Err: `parameter "SIZE"`}},
		{name: "install on too old a cluster", command: "install FUTURE", want: expect{Err: "needs Kubernetes 1.99"}},
		{name: "a refused install is taken back", command: "install V1", failing: "create", failure: denied(metav1.StatusReasonInvalid),
			want: expect{Writes: []string{storeOperator, storeV1, "delete operatorversions db-1.0.0", "delete operators db"}, Err: "refused: not so"}},

		{name: "an unused version is replaced", command: "install V1 --skip-instance", world: objects{operator, edited},
			want: expect{Writes: []string{storeOperator, "delete operatorversions db-1.0.0", storeV1}, Out: "db-1.0.0 replaced"}},
		{name: "a version in use stays", command: "install V1 --skip-instance", world: objects{edited, db}, want: expect{Err: "in use (instance shop/db); raise the version"}},
		{name: "a version in use from elsewhere stays", command: "install V1 --skip-instance",
			world: objects{edited, fakecluster.Instance(func(i *kudo.Instance) { i.Namespace, i.Spec.OperatorVersion.Namespace = "far", "shop" })},
			want:  expect{Err: "in use (instance far/db)"}},
		{name: "a dependency in use stays", command: "install V1 --skip-instance",
			world: objects{edited, parent, fakecluster.Instance(func(i *kudo.Instance) { i.Spec.OperatorVersion.Name = "app-1.0.0" })},
			want:  expect{Err: "in use"}},
		{name: "a version that may be in use stays", command: "install V1 --skip-instance", world: objects{edited}, failing: "list", failure: forbidden, want: expect{Err: "you may not check"}},

		{name: "update", command: "update --instance db -p SIZE=3", world: objects{v1, configured}, want: expect{Writes: []string{`patch instances db {"spec":{"parameters":{"SIZE":"3"}}}`}}},
		{name: "update from a file as it was typed", command: "update --instance db -P FILE", world: objects{v1, db},
			want: expect{Writes: []string{`patch instances db {"spec":{"parameters":{"MOTD":"1.10","TLS":"true"}}}`}}},
		{name: "update to the same value", command: "update --instance db -p SIZE=2", world: objects{v1, configured}, want: expect{Out: "instance shop/db unchanged"}},
		{name: "a source replaces a value", command: "update --instance db --parameter-from-secret MOTD=site/motd", world: objects{v1, configured},
			want: expect{Writes: []string{`patch instances db {"spec":{"parameters":{"MOTD":null},"parametersFrom":[{"name":"MOTD","secretKeyRef":{"key":"motd","name":"site"}}]}}`}}},
		{name: "update the settings", command: "update --instance db --drift-policy report --adopt --service-account ops --schedule resize=@hourly --time-zone Asia/Tokyo", world: objects{v1, configured},
			want: expect{Writes: []string{`patch instances db {"spec":{"adopt":true,"driftPolicy":"Report","schedules":[{"cron":"@hourly","plan":"resize","timeZone":"Asia/Tokyo"}],"serviceAccountName":"ops"}}`}}},
		{name: "take settings back", command: "update --instance db --unset-parameter SIZE,TLS --unschedule resize", world: objects{v1, configured},
			want: expect{Writes: []string{`patch instances db {"spec":{"parameters":{"SIZE":null},"schedules":null}}`}, Out: "parameter TLS is not set"}},
		{name: "update nothing", command: "update --instance db", world: objects{v1, db}, want: expect{Err: "nothing to update"}},
		{name: "update in two ways", command: "update --instance db -p SIZE=2 --unset-parameter SIZE", world: objects{v1, db}, want: expect{Err: "set in two ways"}},
		{name: "update what is not there", command: "update --instance dp -p SIZE=2", want: expect{Err: `"dp" not found in namespace shop`}},
		{name: "update loses a race", command: "update --instance db -p SIZE=3", world: objects{v1, db}, failing: "patch", failure: stale,
			want: expect{Writes: []string{`patch instances db {"spec":{"parameters":{"SIZE":"3"}}}`}}},
		{name: "update while another plan runs", command: "update --instance db -p SIZE=3", world: objects{v1, db}, failing: "patch", failure: denied(metav1.StatusReasonConflict),
			want: expect{Err: "refused for now: not so\nTo wait for the running plan: 'kubectl planwright plan status --instance db -n shop --wait'"}},
		{name: "without a webhook, a bad update is not stored", command: "update --instance db -p SIZE=big",
			world: objects{v1, fakecluster.Instance(func(i *kudo.Instance) { i.Spec.RequestedBy.Name = identity.LocalUser })}, want: expect{Err: `parameter "SIZE"`}},

		{name: "upgrade", command: "upgrade V2 --instance db -p SIZE=3", world: objects{v1, db},
			want: expect{Writes: []string{storeOperator, storeV2, `patch instances db {"spec":{"operatorVersion":{"name":"db-2.0.0"},"parameters":{"SIZE":"3"}}}`}}},
		{name: "upgrade as a dry run", command: "upgrade V2 --instance db --dry-run", world: objects{v1, db}, want: expect{Out: "Plan upgrade would run."}},
		{name: "upgrade to the same version", command: "upgrade V1 --instance db", world: objects{v1, db}, want: expect{Err: "already runs operatorVersion 1.0.0"}},
		{name: "upgrade downwards", command: "upgrade V0 --instance db", world: objects{v1, db}, want: expect{Err: "to go back: 'kubectl planwright rollback"}},
		{name: "upgrade to another package", command: "upgrade hello --instance db", world: objects{v1, db}, want: expect{Err: "runs package db, not hello"}},
		{name: "a refused upgrade is taken back", command: "upgrade V2 --instance db", world: objects{operator, v1, db}, failing: "patch", failure: denied(metav1.StatusReasonForbidden),
			want: expect{Writes: []string{storeOperator, storeV2, "delete operatorversions db-2.0.0"}, Err: "refused: not so"}},

		{name: "suspend", command: "suspend --instance db", world: objects{db}, want: expect{Writes: []string{`patch instances db {"spec":{"suspend":true}}`}}},
		{name: "resume what is not suspended", command: "resume --instance db --wait", world: objects{db}, want: expect{Out: "unchanged"}},

		{name: "uninstall", command: "uninstall --instance db --wait", world: objects{db}, want: expect{Writes: []string{"delete instances db Background"}, Out: "instance shop/db deleted"}},
		{name: "uninstall lists the claims", command: "uninstall --instance db --dry-run",
			world: objects{withClaims, markedByHand, claim("data-db-0"), claim("cache-db-0", metav1.OwnerReference{UID: "set"})},
			want: expect{Out: "These PersistentVolumeClaims are deleted with the Instance:\n  shop/cache-db-0\n  shop/scratch\n" +
				"These PersistentVolumeClaims are kept:\n  shop/backups\n  shop/data-db-0\n  shop/marked\n"}},
		{name: "uninstall without cleanup", command: "uninstall --instance db --skip-cleanup", world: objects{db},
			want: expect{Writes: []string{`patch instances db {"metadata":{"annotations":{"planwright.dev/skip-cleanup":"true"}}}`, "delete instances db Background"}}},
		{name: "uninstall and orphan", command: "uninstall --instance db --cascade=orphan", world: objects{withClaims}, want: expect{Writes: []string{"delete instances db Orphan"}}},
		{name: "uninstall again keeps the policy", command: "uninstall --instance db",
			world: objects{fakecluster.Instance(func(i *kudo.Instance) {
				i.DeletionTimestamp, i.Finalizers = new(metav1.Now()), []string{"example.com/hold"}
			})},
			want: expect{Writes: []string{"delete instances db"}, Out: "not Planwright's: example.com/hold"}},
		{name: "uninstall in the foreground", command: "uninstall --instance db --cascade=foreground", world: objects{db}, want: expect{Err: "--cascade must be"}},
		{name: "uninstall by argument", command: "uninstall db", world: objects{db}, want: expect{Err: "name the Instance with --instance"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			w := fakecluster.New(t, test.world...)
			w.Kube.Discovery().(*fakediscovery.FakeDiscovery).FakedServerVersion = &version.Info{GitVersion: "v1.34.3-eks-1"}
			w.Fail(test.failing, "instances", test.failure)
			args := strings.Fields(test.command)
			for i := range args {
				args[i] = paths.Replace(args[i])
			}
			w.Check(w.Run(Commands, args...), test.want)
		})
	}
}

func TestEditIsGuardedByResourceVersion(t *testing.T) {
	w := fakecluster.New(t, fakecluster.Instance(func(i *kudo.Instance) { i.ResourceVersion = "41" }))
	w.Check(w.Run(Commands, "suspend", "--instance", "db"), expect{Writes: []string{`patch instances db {"metadata":{"resourceVersion":"41"},"spec":{"suspend":true}}`}})
}

func TestMalformedSourceIsNotQuoted(t *testing.T) {
	err := fakecluster.New(t, fakecluster.Instance()).Run(Commands, "update", "--instance", "db", "--parameter-from-secret", "PASSWORD=hunter2")
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("error = %v, want one without the value", err)
	}
}
