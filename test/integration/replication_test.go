package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/plan"
)

// TestReplication starts two clusters beside the shared one, which is the only one to stay a hub.
func TestReplication(t *testing.T) {
	t.Parallel()
	a, b := testenv.New(t, testenv.Options{WithoutControllerManager: true}), testenv.New(t, testenv.Options{WithoutControllerManager: true})
	t.Run("together", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, []*replicationSite){
			"hub and spokes": replicationHubAndSpokes, "held back": replicationHeldBack, "deletion": replicationDeletion, "credentials": replicationCredentials,
			"each other": replicationEachOther, "clock skew": replicationClockSkew, "CLI": replicationCLI,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, replicationSites(t, env, a, b))
			})
		}
	})
	// These stop a controller.
	t.Run("tombstones", func(t *testing.T) { replicationTombstones(t, replicationSites(t, a, b)) })
	t.Run("rebuilt source", func(t *testing.T) { replicationRebuiltSource(t, replicationSites(t, b, a)) })
}

func replicationHubAndSpokes(t *testing.T, sites []*replicationSite) {
	hub, spokes := sites[0], sites[1:]
	child, parent := testenv.Version("cache", "1.0.0").Plan("deploy"), admissionVersion("1.0.0")
	spec := kudo.TaskSpec{}
	spec.Package, spec.OperatorVersion = "cache", "1.0.0"
	hub.Apply("{apiVersion: kudo.dev/v1beta1, kind: Operator, metadata: {name: db}}")
	hub.CreateVersion(child)
	hub.WaitComplete(hub.CreateInstance("db", hub.CreateVersion(parent.Task("cache", kudo.KudoOperatorTask, spec).Plan("deploy", "cache", "config")), func(i *kudo.Instance) {
		i.Labels, i.Finalizers = map[string]string{"tier": "db"}, []string{"example.com/hub"}
	}))
	written := hub.Trigger("db", "hold")

	for _, spoke := range spokes {
		spoke.subscribe(hub).waitSynced(1)
		copied := spoke.waitFor(written)
		if run := copied.Status.History; len(run) != 1 || run[0].Plan != "deploy" || !strings.HasSuffix(run[0].RequestedBy, ":runner") || slices.Contains(copied.Finalizers, "example.com/hub") {
			t.Errorf("the copy is %+v", copied)
		}
		if spoke.Get("kudo.dev/v1beta1", "Operator", "db") == nil || plan.MarksOf(spoke.Instance("db-cache")).Origin != "" {
			t.Error("the Operator is missing, or the child is a copy")
		}
	}
	hub.WaitFailed(hub.Patch("db", `{"spec": {"planExecution": {"cancel": true}}}`))
	hub.WaitComplete(hub.Patch("db", `{"metadata": {"labels": {"tier": null, "team": "a"}}, "spec": {"parameters": {"VALUE": "second"}}}`))
	written = hub.Patch("db", fmt.Sprintf(`{"spec": {"operatorVersion": {"name": %q}}}`, hub.CreateVersion(admissionVersion("2.0.0"))))
	for _, spoke := range spokes {
		if copied := spoke.waitFor(written); len(copied.Labels) != 1 || copied.Labels["team"] != "a" {
			t.Errorf("the labels are %v", copied.Labels)
		}
		cliValue(t, spoke.Namespace, "db", "second")
	}

	deleted := spokes[0].Instance("db")
	must.Succeed(t, spokes[0].Instances().Delete(t.Context(), "db", metav1.DeleteOptions{}))
	spokes[0].Wait("db", "copied again", func(i *kudo.Instance) bool { return i.UID != deleted.UID })
}

func replicationHeldBack(t *testing.T, sites []*replicationSite) {
	hub, spoke := sites[0], sites[1]
	namesake := spoke.install("taken")
	hub.install("taken", "db")
	link := spoke.subscribe(hub)
	link.waitHeld("taken", "Conflict")
	if got := spoke.Instance("taken"); plan.MarksOf(got) != plan.MarksOf(namesake) {
		t.Errorf("the local Instance became %+v", got)
	}

	spoke.WaitReady("db")
	spoke.Trigger("db", "hold")
	hub.set("db", "X", "1")
	written := hub.set("db", "Y", "1")
	link.waitHeld("db", "PlanRunning")
	spoke.Patch("db", `{"spec": {"planExecution": {"approvals": [{"step": "main/config"}]}}}`)
	if history := spoke.waitFor(written).Status.History; history[0].Plan != "y" || history[1].Plan != "x" {
		t.Errorf("the missed edits ran %+v", history)
	}

	// The copy may take the name before anyone sees it free.
	must.Succeed(t, spoke.Instances().Delete(t.Context(), "taken", metav1.DeleteOptions{}))
	spoke.Wait("taken", "replaced by the copy", func(i *kudo.Instance) bool { return i.UID != namesake.UID })
	link.waitSynced(2)
	spoke.CreateVersion(admissionVersion("2.0.0").Param("LOCAL", "only"))
	hub.WaitReady("db")
	hub.Patch("db", fmt.Sprintf(`{"spec": {"operatorVersion": {"name": %q}}}`, hub.CreateVersion(admissionVersion("2.0.0"))))
	link.waitHeld("db", "VersionConflict")
	spoke.Kubectl("delete", "operatorversion", "db-2.0.0")
	link.waitSynced(2)
}

func replicationDeletion(t *testing.T, sites []*replicationSite) {
	hub, keeper, follower := sites[0], sites[1], sites[2]
	hub.install("seen", "missed", "deselected", "unledgered")
	keeping, following := keeper.subscribe(hub), follower.subscribe(hub, "onSourceDelete: Delete", "selector: {matchExpressions: [{key: retired, operator: DoesNotExist}]}")
	keeping.waitSynced(4)
	following.waitSynced(4)

	hub.Patch("deselected", `{"metadata": {"labels": {"retired": "yes"}}}`)
	follower.waitLabel("deselected", "retired", "yes")
	hub.DeleteInstance("deselected")
	hub.DeleteInstance("seen")
	follower.WaitGone("kudo.dev/v1beta1", "Instance", "seen")

	replicationCut(following)
	hub.DeleteInstance("missed")
	replicationHeal(following)
	follower.WaitGone("kudo.dev/v1beta1", "Instance", "missed")

	// An account that may read nothing but the kudo.dev kinds still follows a deletion that it sees.
	must.Succeed(t, hub.Kube.RbacV1().RoleBindings(identity.SystemNamespace).Delete(t.Context(), following.name, metav1.DeleteOptions{}))
	replicationCut(following)
	following.setDown(false)
	following.waitConnected("LedgerForbidden")
	hub.DeleteInstance("unledgered")
	follower.WaitGone("kudo.dev/v1beta1", "Instance", "unledgered")

	keeping.waitSynced(0)
	follower.expectPresent("deselected", true)
	kept := keeper.Instance("seen")
	again := hub.CreateInstance("seen", "db-1.0.0", testenv.WithParam("VALUE", "again"))
	follower.waitFor(again)
	if keeper.waitFor(again).UID != kept.UID {
		t.Error("the kept copy was not updated in place")
	}
}

func replicationCredentials(t *testing.T, sites []*replicationSite) {
	hub, peer, site := sites[0], sites[1], sites[2]
	hub.install("from-hub")
	peer.install("from-peer")
	healthy, sick := site.subscribe(hub), site.subscribe(peer, "onSourceDelete: Delete")
	sick.waitSynced(1)

	// This listener accepts connections and never answers.
	silent := strings.ReplaceAll(sick.kubeconfig, "server: https://", "server: https://"+replicationListen(t).Addr().String()+" # ")
	sick.setKubeconfig(strings.Replace(sick.kubeconfig, "token: ", "tokenFile: ", 1))
	sick.waitConnected("InvalidKubeconfig")
	sick.setKubeconfig(strings.Replace(sick.kubeconfig, "token: ", "token: revoked", 1))
	sick.waitConnected("Unauthorized")
	site.Kubectl("delete", "secret", sick.name)
	sick.waitConnected("SecretMissing")
	sick.setKubeconfig(silent)
	missed := peer.set("from-peer", "VALUE", "missed")
	site.waitFor(hub.set("from-hub", "VALUE", "undelayed"))
	site.expectPresent("from-peer", true)
	sick.setKubeconfig(sick.kubeconfig)
	site.waitFor(missed)

	site.Kubectl("patch", "replicationsource", healthy.name, "--type=merge", `--patch={"spec": {"suspend": true}}`)
	healthy.waitConnected("Suspended")
	missed = hub.WaitComplete(hub.set("from-hub", "VALUE", "suspended"))
	cliValue(t, site.Namespace, "from-hub", "undelayed")
	site.Kubectl("patch", "replicationsource", healthy.name, "--type=merge", `--patch={"spec": {"suspend": false}}`)
	site.waitFor(missed)
}

// replicationQuiet checks that replication writes no more to an Instance, for as long as edits of "clock" take to go to and fro.
func replicationQuiet(t *testing.T, name string, sites ...*replicationSite) {
	t.Helper()
	since := time.Now()
	for i, site := range sites {
		sites[(i+1)%len(sites)].waitFor(site.set("clock", "VALUE", fmt.Sprint(since.UnixNano(), i)))
	}
	for _, site := range sites {
		if writes := site.Requests(testenv.Filter{As: identity.Replicator, Name: name, Since: since, Writes: true}); len(writes) > 0 {
			t.Errorf("the writes go on: %v", writes)
		}
		if len(site.Requests(testenv.Filter{As: identity.Replicator, Name: "clock", Since: since, Writes: true})) == 0 {
			t.Error("the audit log does not show replication's writes")
		}
	}
}

func replicationEachOther(t *testing.T, sites []*replicationSite) {
	hub, a, b := sites[0], sites[1], sites[2]
	links := []*replicationLink{a.subscribe(b), b.subscribe(a)}
	b.waitFor(a.install("clock", "db"))
	a.waitFor(b.set("db", "VALUE", "from b"))

	b.Patch("db", `{"metadata": {"labels": {"tier": "db"}}}`)
	a.waitLabel("db", "tier", "db")
	a.Patch("db", `{"metadata": {"labels": null}}`)
	b.waitLabel("db", "tier", "")

	replicationCut(links...)
	a.set("db", "X", "earlier")
	later := b.set("db", "Y", "later")
	replicationHeal(links...)
	a.waitFor(later)
	b.waitFor(later)
	a.WaitEvent(t, a.Name, "EditOverwritten", "")
	replicationQuiet(t, "db", a, b)

	// A hub's Instance reaches both by two routes.
	a.subscribe(hub)
	b.subscribe(hub)
	hub.install("shared")
	written := hub.set("shared", "VALUE", "two routes")
	a.waitFor(written)
	b.waitFor(written)
	replicationQuiet(t, "shared", a, b)
}

func replicationClockSkew(t *testing.T, sites []*replicationSite) {
	a, b := sites[1], sites[2]
	links := []*replicationLink{a.subscribe(b), b.subscribe(a)}
	b.waitFor(a.install("clock", "db"))
	// Only the replication identity can write a timestamp, so it stands in for a wrong clock.
	stamp := func(site *replicationSite, timestamp, value string) (*kudo.Instance, error) {
		site.WaitReady("db")
		return site.As(site.env.Login(t, authenticationv1.UserInfo{Username: identity.Replicator})).TryPatch("db", fmt.Sprintf(
			`{"metadata": {"annotations": {%q: %q}}, "spec": {"serviceAccountName": "runner", "parameters": {"VALUE": %q}}}`, kudo.MutationTimestampAnnotation, timestamp, value))
	}
	in := func(d time.Duration) string { return plan.NextTimestamp("", time.Now().Add(d)) }
	for _, timestamp := range []string{"", "soon", in(-time.Hour)} {
		_, err := stamp(a, timestamp, "refused")
		admissionRefused(t, err, apierrors.IsInvalid, "timestamp")
	}

	ahead, err := stamp(a, in(time.Hour), "ahead")
	must.Succeed(t, err)
	b.waitFor(ahead)
	a.waitFor(b.set("db", "VALUE", "later"))

	replicationCut(links...)
	tie := in(2 * time.Hour)
	winner, err := stamp(a, tie, "one")
	must.Succeed(t, err)
	other, err := stamp(b, tie, "other")
	must.Succeed(t, err)
	if plan.MutationHash(other) > plan.MutationHash(winner) {
		winner = other
	}
	replicationHeal(links...)
	a.waitFor(winner)
	b.waitFor(winner)
	replicationQuiet(t, "db", a, b)
}

func replicationTombstones(t *testing.T, sites []*replicationSite) {
	a, b := sites[0], sites[1]
	toA, toB := a.subscribe(b), b.subscribe(a)
	b.waitFor(a.install("original"))
	a.waitFor(b.CreateInstance("copy", "db-1.0.0"))
	ledger := a.Kube.CoreV1().ConfigMaps(identity.SystemNamespace)

	replicationCut(toA, toB)
	a.env.Controller.Kill(t)
	for _, name := range []string{"original", "copy"} {
		a.Patch(name, `{"metadata": {"finalizers": null}}`)
		a.DeleteInstance(name)
		b.set(name, "VALUE", "edited after the deletion")
	}
	a.env.Controller.Start(t, testenv.Launch{})
	replicationHeal(toA)
	toA.waitHeld("original", "DeletedHere")
	toA.waitHeld("copy", "DeletedHere")

	// The partition lasts longer than a tombstone does.
	replicationCut(toA)
	a.env.Controller.Kill(t)
	shards, err := ledger.List(t.Context(), metav1.ListOptions{})
	must.Succeed(t, err)
	for i := range shards.Items {
		for key, entry := range shards.Items[i].Data {
			if strings.HasPrefix(entry, "deleted ") {
				shards.Items[i].Data[key] = "deleted 2020-01-01T00:00:00Z"
			}
		}
		_, err := ledger.Update(t.Context(), &shards.Items[i], metav1.UpdateOptions{})
		must.Succeed(t, err)
	}
	a.env.Controller.Start(t, testenv.Launch{})
	replicationHeal(toA, toB)
	a.waitFor(b.CreateInstance("witness", "db-1.0.0"))
	a.expectPresent("original", false)
	a.expectPresent("copy", false)

	b.waitFor(a.CreateInstance("original", "db-1.0.0"))
	// The remedy that the status names works.
	var message []string
	toA.wait(func(s *planwright.ReplicationSourceStatus) bool {
		if len(s.HeldBack) == 1 {
			message = strings.Fields(s.HeldBack[0].Message)
		}
		return message != nil
	})
	key, shard := message[len(message)-4], strings.TrimPrefix(message[len(message)-1], identity.SystemNamespace+"/")
	a.Kubectl("patch", "configmap", shard, "--namespace", identity.SystemNamespace, "--type=merge", fmt.Sprintf(`--patch={"data": {%q: null}}`, key))
	a.waitFor(b.Instance("copy"))

	a.DeleteInstance("copy")
	b.waitFor(a.CreateInstance("copy", "db-1.0.0", testenv.WithParam("VALUE", "made again")))
}

func replicationRebuiltSource(t *testing.T, sites []*replicationSite) {
	source, site := sites[0], sites[1]
	link := site.subscribe(source, "onSourceDelete: Delete")
	copied := site.waitFor(source.install("lost", "restored"))
	link.waitSynced(2)

	source.Kubectl("delete", "customresourcedefinition", "instances.kudo.dev")
	link.waitConnected("NotInstalled")
	source.env.Controller.Start(t, testenv.Launch{})
	link.waitSynced(0)
	restored := source.CreateInstance("restored", "db-1.0.0", testenv.WithParam("VALUE", "from a backup"))
	if site.waitFor(restored).UID != copied.UID {
		t.Error("the copy was deleted and made again")
	}
	site.expectPresent("lost", true)
}

func replicationCLI(t *testing.T, sites []*replicationSite) {
	hub, spoke := sites[0], sites[1]
	hub.install("db", "taken")
	spoke.install("taken")
	hub.Patch("taken", `{"metadata": {"labels": {"skip": "yes"}}}`)
	add := fmt.Sprintf("replication add %s --source-kubeconfig %s --namespaces %[1]s ", hub.Name, hub.Kubeconfig)
	cliExpect(t, spoke.Namespace, 1, add, "--service-account")
	cliExpect(t, hub.Namespace, 1, add+"--service-account runner", "this very cluster")
	cliExpect(t, spoke.Namespace, 0, add+"--service-account runner -l skip!=yes --wait", "1 of 1 Instances")
	t.Cleanup(func() {
		must.Succeed(t, spoke.Kudo.PlanwrightV1alpha1().ReplicationSources().Delete(context.Background(), hub.Name, metav1.DeleteOptions{}))
	})
	spoke.WaitReady("db")

	printed := cliExpect(t, spoke.Namespace, 0, add+"--selector=")
	(&replicationLink{to: spoke, name: hub.Name}).waitHeld("taken", "Conflict")
	cliExpect(t, spoke.Namespace, 0, "replication status "+hub.Name, hub.Name+" True 2 1", hub.Name+"/taken Conflict")

	secret, err := spoke.Kube.CoreV1().Secrets(identity.SystemNamespace).Get(t.Context(), "replication-"+hub.Name, metav1.GetOptions{})
	must.Succeed(t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["kubeconfig"])
	must.Succeed(t, err)
	instances := versioned.NewForConfigOrDie(config).KudoV1beta1()
	_, err = instances.Instances(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
	admissionRefused(t, err, apierrors.IsForbidden, "cannot list")
	admissionRefused(t, instances.Instances(hub.Name).Delete(t.Context(), "db", metav1.DeleteOptions{}), apierrors.IsForbidden, "cannot delete")
	_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(identity.SystemNamespace).List(t.Context(), metav1.ListOptions{})
	admissionRefused(t, err, apierrors.IsForbidden, "cannot list")

	// This is how the manual says to remove the account. kubectl refuses -A beside the namespace that our helper passes.
	account := strings.TrimPrefix(strings.Fields(printed)[1], identity.SystemNamespace+"/")
	removed := hub.Kubectl("delete", "--namespace=", "-A", "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings", "-l", "planwright.dev/replica="+account)
	if strings.Count(removed, "deleted") != 5 {
		t.Errorf("want an account, two roles and two bindings to go, got:\n%s", removed)
	}
}
