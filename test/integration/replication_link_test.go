package integration

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/plan"
)

// replicationSite is a test's namespace in one cluster.
type replicationSite struct {
	*testenv.Namespace
	t   testing.TB
	env *testenv.Env
}

// replicationSites makes the same namespace in each cluster, with the rights that copies run with.
func replicationSites(t testing.TB, clusters ...*testenv.Env) []*replicationSite {
	t.Helper()
	name := "replication-" + rand.String(5)
	var sites []*replicationSite
	for _, cluster := range clusters {
		site := &replicationSite{Namespace: cluster.NamedNamespace(t, name), t: t, env: cluster}
		site.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: runner},
  roleRef: {kind: ClusterRole, name: cluster-admin, apiGroup: rbac.authorization.k8s.io}, subjects: [{kind: ServiceAccount, name: runner, namespace: $NAMESPACE}]}`)
		sites = append(sites, site)
	}
	return sites
}

// replicationLink is a subscription, with a read-only account, over a connection that can be cut.
type replicationLink struct {
	to               *replicationSite
	name, kubeconfig string

	mu          sync.Mutex
	down        bool
	connections []net.Conn
}

const replicationReader = `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %[1]s, namespace: %[2]s}, rules: [{apiGroups: [%[3]q], resources: [%[4]q], verbs: [get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s, namespace: %[2]s},
  roleRef: {kind: Role, name: %[1]s, apiGroup: rbac.authorization.k8s.io}, subjects: [{kind: User, name: %[1]s}]}`

// subscribe takes more fields of the spec in YAML's flow style.
func (s *replicationSite) subscribe(from *replicationSite, more ...string) *replicationLink {
	s.t.Helper()
	l := &replicationLink{to: s, name: s.Name + "-" + rand.String(5)}
	from.Apply(fmt.Sprintf(replicationReader, l.name, s.Name, "kudo.dev", "*"))
	from.Apply(fmt.Sprintf(replicationReader, l.name, identity.SystemNamespace, "", "configmaps"))
	kubeconfig, err := os.ReadFile(from.env.Login(s.t, authenticationv1.UserInfo{Username: l.name}).Kubeconfig)
	must.Succeed(s.t, err)
	server := strings.TrimPrefix(from.Config.Host, "https://")
	l.kubeconfig = strings.ReplaceAll(string(kubeconfig), server, l.relayTo(server))
	l.setKubeconfig(l.kubeconfig)
	s.Apply(fmt.Sprintf(`{apiVersion: planwright.dev/v1alpha1, kind: ReplicationSource, metadata: {name: %s},
  spec: {kubeconfigSecretRef: {namespace: $NAMESPACE, name: %[1]s}, namespaces: [$NAMESPACE], serviceAccountName: runner, %s}}`, l.name, strings.Join(more, ", ")))
	s.t.Cleanup(func() {
		must.Succeed(s.t, s.Kudo.PlanwrightV1alpha1().ReplicationSources().Delete(context.Background(), l.name, metav1.DeleteOptions{}))
	})
	return l
}

func (l *replicationLink) setKubeconfig(text string) {
	l.to.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {kubeconfig: %q}}`, l.name, text))
}

// relayTo returns a loopback address that leads to the server while the link is up.
func (l *replicationLink) relayTo(server string) string {
	listener := replicationListen(l.to.t)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(client, server)
		}
	}()
	return listener.Addr().String()
}

// relay ignores errors, since each only means that one side has gone.
func (l *replicationLink) relay(client net.Conn, server string) {
	defer func() { _ = client.Close() }()
	if !l.track(client) {
		// client-go would retry a closed connection for ten seconds, but gives up on one that speaks no TLS.
		_, _ = io.WriteString(client, "this link is cut")
		_, _ = io.Copy(io.Discard, client)
		return
	}
	upstream, err := net.Dial("tcp", server)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(upstream, client)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}

func replicationListen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (l *replicationLink) track(connection net.Conn) (up bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connections = append(l.connections, connection)
	return !l.down
}

func (l *replicationLink) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down = down; down {
		for _, connection := range l.connections {
			_ = connection.Close()
		}
	}
}

func replicationCut(links ...*replicationLink) {
	for _, l := range links {
		l.setDown(true)
	}
	for _, l := range links {
		l.waitConnected("Unreachable")
	}
}

func replicationHeal(links ...*replicationLink) {
	for _, l := range links {
		l.setDown(false)
	}
	for _, l := range links {
		l.waitConnected("Watching")
	}
}

func (l *replicationLink) wait(met func(*planwright.ReplicationSourceStatus) bool) {
	l.to.t.Helper()
	testenv.Eventually(l.to.t, func() error {
		source, err := l.to.Kudo.PlanwrightV1alpha1().ReplicationSources().Get(l.to.t.Context(), l.name, metav1.GetOptions{})
		if err == nil && (source.Status.ObservedGeneration != source.Generation || !met(&source.Status)) {
			return fmt.Errorf("the status of %s is %+v", l.name, source.Status)
		}
		return err
	})
}

func (l *replicationLink) waitConnected(reason string) {
	l.to.t.Helper()
	l.wait(func(s *planwright.ReplicationSourceStatus) bool {
		return meta.FindStatusCondition(s.Conditions, planwright.ConditionConnected).Reason == reason
	})
}

func (l *replicationLink) waitSynced(count int32) {
	l.to.t.Helper()
	l.wait(func(s *planwright.ReplicationSourceStatus) bool {
		return s.Synced == count && meta.IsStatusConditionTrue(s.Conditions, planwright.ConditionReady)
	})
}

func (l *replicationLink) waitHeld(name, reason string) {
	l.to.t.Helper()
	l.wait(func(s *planwright.ReplicationSourceStatus) bool {
		return slices.ContainsFunc(s.HeldBack, func(h planwright.HeldInstance) bool { return h.Name == name && h.Reason == reason })
	})
}

// install creates Instances of one version, and returns the last.
func (s *replicationSite) install(names ...string) (instance *kudo.Instance) {
	s.t.Helper()
	version := s.CreateVersion(admissionVersion("1.0.0"))
	for _, name := range names {
		instance = s.CreateInstance(name, version)
	}
	return instance
}

// set changes a parameter once no plan is in the way.
func (s *replicationSite) set(name, parameter, value string) *kudo.Instance {
	s.t.Helper()
	s.WaitReady(name)
	return s.Patch(name, admissionParameter(parameter, value))
}

// waitFor waits until the site has run what was written elsewhere.
func (s *replicationSite) waitFor(written *kudo.Instance) *kudo.Instance {
	s.t.Helper()
	want := plan.MarksOf(written)
	s.Wait(written.Name, fmt.Sprintf("at %+v", want), func(i *kudo.Instance) bool {
		return plan.MarksOf(i).Timestamp == want.Timestamp && plan.MutationHash(i) == want.Hash && plan.Line(i) == plan.Line(written)
	})
	return s.WaitReady(written.Name)
}

func (s *replicationSite) waitLabel(name, key, value string) {
	s.t.Helper()
	s.Wait(name, "labelled "+key+"="+value, func(i *kudo.Instance) bool { return i.Labels[key] == value })
}

func (s *replicationSite) expectPresent(name string, present bool) {
	s.t.Helper()
	if obj := s.Get("kudo.dev/v1beta1", "Instance", name); (obj != nil && obj.GetDeletionTimestamp() == nil) != present {
		s.t.Fatalf("Instance %s is %v", name, obj)
	}
}
