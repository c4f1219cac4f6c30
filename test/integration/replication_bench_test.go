package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	replicationEdits     = 100
	replicationInstances = 1000
	// replicationWriters is the controller's default number of workers.
	replicationWriters = 16
)

// BenchmarkReplication measures between two clusters on this machine, whose controllers run every plan meanwhile.
func BenchmarkReplication(b *testing.B) {
	target := testenv.New(b, testenv.Options{WithoutControllerManager: true})
	b.Run("edit", func(b *testing.B) { replicationBenchEdit(b, replicationSites(b, env, target)) })
	b.Run("catch-up", func(b *testing.B) {
		for b.Loop() {
			replicationBenchCatchUp(b, target)
		}
	})
}

// replicationBenchEdit times each edit from the start of its request: to its answer, and to the other cluster's watch.
func replicationBenchEdit(b *testing.B, sites []*replicationSite) {
	hub, spoke := sites[0], sites[1]
	spoke.subscribe(hub)
	spoke.waitFor(hub.install("db"))
	var writes, arrivals []time.Duration
	for b.Loop() {
		for range replicationEdits {
			value := fmt.Sprint(len(writes))
			hub.WaitReady("db")
			spoke.WaitReady("db")
			arrival := spoke.arrival(1, func(e watch.Event) bool { return e.Object.(*kudo.Instance).Spec.Parameters["VALUE"] == value })
			start := time.Now()
			hub.Patch("db", admissionParameter("VALUE", value))
			writes = append(writes, time.Since(start))
			arrivals = append(arrivals, arrival().Sub(start))
		}
	}
	median := func(all []time.Duration) float64 { slices.Sort(all); return all[len(all)/2].Seconds() * 1000 }
	b.ReportMetric(median(writes), "ms/write")
	b.ReportMetric(median(arrivals), "ms/arrival")
	b.ReportMetric(median(arrivals)/median(writes), "writes/arrival")
}

// replicationBenchCatchUp compares a new subscription with creating the same Instances directly.
func replicationBenchCatchUp(b *testing.B, target *testenv.Env) {
	sites, direct := replicationSites(b, env, target), replicationSites(b, target)[0]
	hub, spoke := sites[0], sites[1]
	rate := func(site *replicationSite, fill func()) float64 {
		arrival := site.arrival(replicationInstances, func(e watch.Event) bool { return e.Type == watch.Added })
		start := time.Now()
		fill()
		perSecond := replicationInstances / arrival().Sub(start).Seconds()
		for i := range replicationInstances {
			site.WaitReady(fmt.Sprint("db-", i))
		}
		return perSecond
	}
	rate(hub, hub.installMany)
	b.ReportMetric(rate(direct, direct.installMany), "created/s")
	b.ReportMetric(rate(spoke, func() { spoke.subscribe(hub) }), "copied/s")
}

func (s *replicationSite) installMany() {
	version := s.CreateVersion(admissionVersion("1.0.0"))
	var writers errgroup.Group
	writers.SetLimit(replicationWriters)
	for i := range replicationInstances {
		writers.Go(func() error {
			instance := testenv.NewInstance(fmt.Sprint("db-", i), version, func(i *kudo.Instance) { i.Spec.ServiceAccountName = "runner" })
			_, err := s.Instances().Create(s.t.Context(), instance, metav1.CreateOptions{})
			return err
		})
	}
	must.Succeed(s.t, writers.Wait())
}

// arrival starts a watch, and returns a function that waits for the time of its nth matching event.
func (s *replicationSite) arrival(n int, matches func(watch.Event) bool) func() time.Time {
	list, err := s.Instances().List(s.t.Context(), metav1.ListOptions{})
	must.Succeed(s.t, err)
	// A busy API server ends a watch that falls behind.
	watcher, err := watchtools.NewRetryWatcherWithContext(s.t.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: s.Instances().Watch})
	must.Succeed(s.t, err)
	done := make(chan time.Time, 1)
	go func() {
		defer close(done)
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if event.Type != watch.Error && matches(event) {
				if n--; n == 0 {
					done <- time.Now()
					return
				}
			}
		}
	}()
	return func() time.Time {
		at, ok := <-done
		if !ok {
			s.t.Fatal("the watch ended early")
		}
		return at
	}
}
