package faults

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const all = math.MaxInt

func TestKill(t *testing.T) {
	tr := newTrial(t)
	tr.run(lifecycle, tr.oneEach(lifecycle, byForm(8, all), holdBefore, holdAfter), kill, kill, kill)
}

func kill(tr *trial) {
	env.Controller.Kill(tr.T)
	tr.proxy.release(false)
	tr.startController()
}

// TestAnswers has one Instance for each bad answer get it at every write.
// In the long form, others have a single write fail, so that all around it succeed.
func TestAnswers(t *testing.T) {
	tr := newTrial(t)
	scripts := tr.oneEach(lifecycle, byForm(0, all), serverError, lostResponse)
	for i, points := range tr.rehearse(lifecycle) {
		for _, f := range answers {
			everywhere := script{at: map[point]fault{}}
			for _, p := range points {
				everywhere.at[p] = f
			}
			scripts[i] = append(scripts[i], everywhere)
		}
	}
	tr.run(lifecycle, scripts)
}

// TestRandomFaults spoils reads too, while each watch lags by a time of its own.
func TestRandomFaults(t *testing.T) {
	tr := newTrial(t)
	tr.proxy.watches.setLag(func(watch string) time.Duration {
		return time.Duration(seeded(watch).Int64N(int64(byForm(200*time.Millisecond, 2*time.Second))))
	})
	scripts := make([][]script, len(lifecycle.stages))
	for i := range scripts {
		for n := range byForm(2, 12) {
			scripts[i] = append(scripts[i], script{dice: seeded(fmt.Sprint("dice ", i, n))})
		}
	}
	tr.run(lifecycle, scripts)
}

func TestStaleCache(t *testing.T) {
	tr := newTrial(t)
	tr.run(&story{
		setUp: func(s *subject) {
			s.CreateVersion(testenv.Version("db", "1.0.0").Apply("run", quickJob("init")).Delete("tidy", quickJob("init")).Plan("deploy", "run", "tidy"))
		},
		stages: []stage{{
			name:    "install",
			prepare: func(tr *trial) { tr.proxy.watches.setLag(func(string) time.Duration { return 2 * time.Second }) },
			begin:   install,
			history: []string{"deploy"},
			jobs:    []string{"init"},
			check:   func(s *subject) error { return errors.Join(checkInventory(s), checkObjects(s)) },
		}},
	}, [][]script{{{}}})
}

// TestOutages tries one kind in each of two stages. The long form tries each kind in all three.
func TestOutages(t *testing.T) {
	tr := newTrial(t)
	resume := func(tr *trial) { tr.proxy.release(true) }
	mixed := []disruption{expireWatches, restartAPIServer, resume}
	tr.random.Shuffle(len(mixed), func(i, j int) { mixed[i], mixed[j] = mixed[j], mixed[i] })
	for range byForm(1, len(mixed)) {
		tr.run(lifecycle, tr.oneEach(lifecycle, byForm(3, 10), holdBefore, holdAfter), mixed...)
		mixed = slices.Concat(mixed[1:], mixed[:1])
	}
}

// expireWatches lets the controller go on with caches that stand still, and then tells it that they are too old.
func expireWatches(tr *trial) {
	const standstill = time.Second
	before := tr.proxy.watches.expiries()
	tr.proxy.watches.setLag(func(string) time.Duration { return time.Hour })
	tr.proxy.release(true)
	time.Sleep(standstill)
	tr.proxy.watches.expire()
	tr.awaitEnd()
	count := tr.proxy.watches.expiries() - before
	if tr.Logf("%d watches were answered with 410", count); count == 0 {
		tr.Error("no watch expired")
	}
}

func restartAPIServer(tr *trial) {
	env.Cluster.StopAPIServer()
	tr.proxy.release(true)
	must.Succeed(tr.T, env.Cluster.StartAPIServer(tr.Context()))
}

// TestFailover moves the lease at each write of a scheduled run. The old leader's write arrives after the new one's run.
func TestFailover(t *testing.T) {
	tr := newTrial(t, "--leader-elect")
	scripts := tr.oneEach(scheduled, byForm(4, all), holdBefore, holdAfter)
	scripts[0] = nil
	tr.run(scheduled, scripts, nil, func(tr *trial) {
		takeLease(tr)
		tr.awaitEnd()
		tr.proxy.release(true)
		tr.await(func(s *subject) error {
			if s.held.Load() {
				return errors.New("the old leader's write is still held")
			}
			return nil
		})
	})
	if *long {
		failOver := func(tr *trial) {
			takeLease(tr)
			tr.proxy.release(false)
		}
		tr.run(lifecycle, tr.oneEach(lifecycle, 10, holdBefore, holdAfter), failOver, failOver, failOver)
	}
}

// takeLease gives the lease to someone who never renews it, so that the leader has to stop and a standby follows.
func takeLease(tr *trial) {
	standby := env.Controller.StartReplica(tr.T, tr.launch)
	must.Succeed(tr.T, standby.AwaitReady(tr.Context()))
	_, err := env.Kube.CoordinationV1().Leases(deploy.Namespace).Patch(tr.Context(), deploy.Name, types.MergePatchType,
		[]byte(`{"spec": {"holderIdentity": "someone-else", "leaseDurationSeconds": 1}}`), metav1.PatchOptions{})
	must.Succeed(tr.T, err)
	select {
	case <-tr.leader.Done():
	case <-time.After(testenv.Timeout):
		tr.Fatal("the leader runs on without its lease")
	}
	// It has exited with an error, which an orderly stop would report.
	env.Controller.Kill(tr.T)
	tr.leader = standby
}

// scheduled installs an Instance with a daily backup, which then falls due.
var scheduled = &story{
	setUp: func(s *subject) {
		s.CreateVersion(testenv.Version("db", "1.0.0").
			Apply("config", testenv.ConfigMap("config", "ours")).Plan("deploy", "config").
			Apply("dump", quickJob("dump")).Plan("backup", "dump"))
		s.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: runner},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: runner, namespace: $NAMESPACE}]}`)
	},
	stages: []stage{{
		name: "install",
		begin: func(_ *testing.T, s *subject) {
			s.CreateInstance(instanceName, "db-1.0.0", func(i *kudo.Instance) {
				i.Spec.ServiceAccountName, i.Spec.Schedules = "runner", []kudo.Schedule{{Plan: "backup", Cron: "@every 24h"}}
			})
		},
		history: []string{"deploy"},
	}, {
		name: "scheduled run",
		begin: func(t *testing.T, s *subject) {
			patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/status/schedules/0/next", "value": %q}]`, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
			_, err := s.Instances().Patch(t.Context(), instanceName, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
			must.Succeed(t, err)
			// The controller sleeps through a change of status alone.
			s.Patch(instanceName, `{"metadata": {"annotations": {"example.com/wake": "up"}}}`)
		},
		history: []string{"backup", "deploy"},
		jobs:    []string{"dump"},
		check: func(s *subject) error {
			instance := s.Instance(instanceName)
			if next := instance.Status.Schedules[0].Next; next.Time.Before(time.Now()) || instance.Spec.PlanExecution.PlanName != "" {
				return fmt.Errorf("another run is on its way: next is %s, and planExecution %+v", next, instance.Spec.PlanExecution)
			}
			return errors.Join(checkHistory(&instance.Status, []string{"backup", "deploy"}), checkInventory(s, "ConfigMap config", "Job dump"))
		},
	}},
}
