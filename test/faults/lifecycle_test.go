package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/retry"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
)

// lifecycle installs a database, upgrades it and deletes it.
var lifecycle = &story{
	setUp: func(s *subject) {
		s.CreateVersion(firstVersion())
		s.CreateVersion(secondVersion())
		for _, foreign := range s.Apply(strings.Join([]string{borrowed, foreignScratch, storageClass}, "\n---\n")) {
			s.facts["the version of "+foreign.GetName()] = foreign.GetResourceVersion()
		}
	},
	stages: []stage{{
		name:    "install",
		begin:   install,
		history: []string{"deploy"},
		jobs:    []string{"init", "migrate"},
		check: func(s *subject) error {
			return errors.Join(checkForeign(s), checkPassword(s),
				checkInventory(s, "ClusterRole old", "ClusterRole reader", "ConfigMap old", "Job migrate", "Secret login", "StatefulSet db"),
				checkObjects(s, "clusterroles old", "clusterroles reader", "configmaps old", "jobs migrate", "secrets login", onceSecret, "statefulsets db"))
		},
	}, {
		name:    "upgrade",
		prepare: scaleUp,
		begin:   upgrade,
		history: []string{"upgrade", "deploy"},
		jobs:    []string{"migrate"},
		check: func(s *subject) error {
			return errors.Join(checkForeign(s), checkPassword(s), checkReplicas(s, "2Gi"),
				checkInventory(s, "ClusterRole reader", "Secret login", "StatefulSet db"),
				checkObjects(s, "clusterroles reader", "secrets login", onceSecret, "statefulsets db"))
		},
	}, {
		name:    "teardown",
		begin:   uninstall,
		history: []string{"cleanup", "upgrade", "deploy"},
		deletes: true,
		jobs:    []string{"farewell"},
		check:   func(s *subject) error { return errors.Join(checkForeign(s), checkObjects(s)) },
	}},
}

func install(t *testing.T, s *subject) {
	submit(t, func() (*kudo.Instance, error) {
		return s.Instances().Create(t.Context(), testenv.NewInstance(instanceName, "db-1.0.0"), metav1.CreateOptions{})
	})
}

func upgrade(t *testing.T, s *subject) {
	submit(t, func() (*kudo.Instance, error) {
		return s.TryPatch(instanceName, `{"spec": {"operatorVersion": {"name": "db-2.0.0"}}}`)
	})
}

// submit tries again when admission asks for that, since a fault can strike its read of a version too.
func submit(t *testing.T, write func() (*kudo.Instance, error)) {
	must.Succeed(t, retry.OnError(wait.Backoff{Steps: maxRandomFaults + 1}, apierrors.IsInternalError, func() error {
		_, err := write()
		return err
	}))
}

func uninstall(t *testing.T, s *subject) {
	must.Succeed(t, s.Instances().Delete(t.Context(), instanceName, metav1.DeleteOptions{}))
}

var (
	// The plans use borrowed as it is, and a Delete task names foreignScratch. Both are someone else's.
	borrowed       = testenv.ConfigMap("borrowed", "theirs")
	foreignScratch = testenv.ConfigMap("foreign-scratch", "theirs")

	onceSecret = "secrets " + record.OnceSecretName(instanceName)
)

const (
	storageClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NAMESPACE}, provisioner: example.com/none, allowVolumeExpansion: true}`
	login        = `{apiVersion: v1, kind: Secret, metadata: {name: login},
  stringData: {password: "{{ once "password" (randAlphaNum 20) }}", version: "{{ .OperatorVersion }}"}}`
)

func clusterRole(name string) string {
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "{{ .Namespace }}.%s"}}`, name)
}

// statefulSet leaves its size to the user, so that replacing it must not forget the size.
// It does not roll for a new version, so no pod has a reason to go.
func statefulSet(storage string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: postgres}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], storageClassName: "{{ .Namespace }}", resources: {requests: {storage: %s}}}
`, storage)
}

func withSpec(job, field string) string {
	return strings.Replace(job, "spec:\n", "spec:\n  "+field+"\n", 1)
}

// quickJob needs no pod, which saves the seconds that the Job controller takes to count one.
func quickJob(name string) string { return withSpec(testenv.Job(name), "completions: 0") }

func database(version string) *testenv.VersionBuilder {
	return testenv.Version("db", version).Apply("farewell", quickJob("farewell")).Plan("cleanup", "farewell")
}

func firstVersion() *testenv.VersionBuilder {
	scratch := testenv.ConfigMap("scratch", "ours")
	return database("1.0.0").
		Apply("base", login, clusterRole("reader"), clusterRole("old"), testenv.ConfigMap("old", "ours"), scratch, borrowed).
		Apply("init", quickJob("init")).
		Delete("tidy", quickJob("init"), scratch, foreignScratch).
		Apply("db", statefulSet("1Gi")).
		Apply("migrate", quickJob("migrate")).
		Plan("deploy", "base", "init", "tidy", "db", "migrate")
}

// secondVersion drops two objects, grows the volumes, and runs a Job of an old name that is cleared away when it ends.
func secondVersion() *testenv.VersionBuilder {
	return database("2.0.0").
		Apply("base", login, clusterRole("reader"), borrowed).
		Apply("db", statefulSet("2Gi")).
		Apply("migrate", withSpec(testenv.Job("migrate"), "ttlSecondsAfterFinished: 0")).
		Plan("deploy", "base", "db").
		Plan("upgrade", "base", "migrate", "db")
}

func scaleUp(tr *trial) {
	for _, s := range tr.subjects {
		_, err := s.Kube.AppsV1().StatefulSets(s.Name).Patch(tr.Context(), "db", types.MergePatchType, []byte(`{"spec": {"replicas": 2}}`), metav1.PatchOptions{}, "scale")
		must.Succeed(tr, err)
	}
	tr.await(func(s *subject) error { return checkReplicas(s, "1Gi") })
}

// checkReplicas wants the two pods and claims that there have always been.
func checkReplicas(s *subject, storage string) error {
	ctx, core := context.Background(), s.Kube.CoreV1()
	for _, name := range []string{"db-0", "db-1"} {
		pod, podErr := core.Pods(s.Name).Get(ctx, name, metav1.GetOptions{})
		claim, claimErr := core.PersistentVolumeClaims(s.Name).Get(ctx, "data-"+name, metav1.GetOptions{})
		if err := errors.Join(podErr, claimErr); err != nil {
			return err
		}
		if size := claim.Spec.Resources.Requests.Storage().String(); size != storage || claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("claim %s is %s with %s, want it bound with %s", claim.Name, claim.Status.Phase, size, storage)
		}
		for _, obj := range []metav1.Object{pod, claim} {
			if err := s.unchanged("the UID and deletion time of "+obj.GetName(), fmt.Sprint(obj.GetUID(), obj.GetDeletionTimestamp())); err != nil {
				return err
			}
			if len(obj.GetOwnerReferences()) == 0 {
				return fmt.Errorf("%s has no owner", obj.GetName())
			}
		}
	}
	return nil
}

func checkForeign(s *subject) error {
	for _, name := range []string{"borrowed", "foreign-scratch"} {
		foreign, err := s.Kube.CoreV1().ConfigMaps(s.Name).Get(context.Background(), name, metav1.GetOptions{})
		if err == nil {
			err = s.unchanged("the version of "+name, foreign.ResourceVersion)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkPassword(s *subject) error {
	for _, name := range []string{"login", record.OnceSecretName(instanceName)} {
		secret, err := s.Kube.CoreV1().Secrets(s.Name).Get(context.Background(), name, metav1.GetOptions{})
		if err == nil {
			err = s.unchanged("the password", string(secret.Data["password"]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var writtenResources = []schema.GroupVersionResource{
	{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"},
	{Version: "v1", Resource: "configmaps"},
	{Group: "batch", Version: "v1", Resource: "jobs"},
	{Version: "v1", Resource: "secrets"},
	{Group: "apps", Version: "v1", Resource: "statefulsets"},
}

// checkObjects wants these objects to exist, and nothing else that the controller may have made.
func checkObjects(s *subject, want ...string) error {
	client, err := metadata.NewForConfig(s.Config)
	if err != nil {
		return err
	}
	var got []string
	for _, resource := range writtenResources {
		namespace, options := s.Name, metav1.ListOptions{}
		if resource.Resource == "clusterroles" {
			namespace, options.LabelSelector = "", kudo.HeritageLabel
		}
		list, err := client.Resource(resource).Namespace(namespace).List(context.Background(), options)
		if err != nil {
			return err
		}
		for _, obj := range list.Items {
			name, named := strings.CutPrefix(obj.Name, s.Name+".")
			_, foreign := s.facts["the version of "+name]
			// The garbage collector removes the record, but may take half a minute to learn what an Instance is.
			collectable := obj.Labels[record.Label] != "" && len(obj.OwnerReferences) > 0
			if (named || namespace != "") && !foreign && !collectable && name != "kube-root-ca.crt" {
				got = append(got, resource.Resource+" "+name)
			}
		}
	}
	slices.Sort(got)
	return same("the objects", got, want)
}
