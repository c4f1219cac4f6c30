package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// alternate measures each subject in turn, on a new site each time, so that a slow minute hits all alike.
func alternate(ctx context.Context, runs int, subjects []subject, w workload, measure func(context.Context, *site) error) error {
	for range runs {
		for _, who := range subjects {
			if err := onSite(ctx, who, w, false, measure); err != nil {
				return err
			}
		}
	}
	return nil
}

func compareBursts(ctx context.Context, o options, t *table, w workload) error {
	err := alternate(ctx, o.runs, o.subjects(), w, func(ctx context.Context, s *site) error {
		before, beforeErr := s.cpuTime()
		clusterBefore, clusterBeforeErr := clusterCPUTime()
		defer s.profile(ctx, o.profile)()
		took, err := s.install(ctx, "app", w.count)
		clusterAfter, clusterAfterErr := clusterCPUTime()
		if err := errors.Join(beforeErr, clusterBeforeErr, clusterAfterErr, err, s.settle(ctx)); err != nil {
			return err
		}
		t.add(fmt.Sprintf("%d Instances, s", w.count), s.subject.name, took.Seconds())
		t.add("API server and etcd CPU each in that time, ms", s.subject.name, (clusterAfter-clusterBefore)/float64(w.count))
		after, err := s.cpuTime()
		if s.process != nil {
			t.add("Controller CPU each, ms", s.subject.name, (after-before)/float64(w.count))
		}
		return err
	})
	// The audit log slows the API server, so requests are counted in a smaller run of their own.
	const count = 100
	for _, who := range o.subjects() {
		if err != nil {
			break
		}
		err = onSite(ctx, who, w, true, func(ctx context.Context, s *site) error {
			start := time.Now()
			_, err := s.install(ctx, "app", count)
			if err := errors.Join(err, s.settle(ctx)); err != nil {
				return err
			}
			reads, writes, events, err := s.requests(ctx, start)
			t.set("Reads + writes + Events each", who.name, fmt.Sprintf("%.1f + %.1f + %.1f", reads/count, writes/count, events/count))
			return err
		})
	}
	return err
}

func compareIdle(ctx context.Context, o options, t *table) error {
	const samples = 21
	return alternate(ctx, o.runs, o.subjects(), burst, func(ctx context.Context, s *site) error {
		times := make([]float64, samples)
		for i := range times {
			// The pause is what makes the cluster idle.
			time.Sleep(100 * time.Millisecond)
			took, err := s.install(ctx, fmt.Sprint("one", i), 1)
			if err != nil {
				return err
			}
			times[i] = milliseconds(took)
		}
		if t.add("One Instance, ms", s.subject.name, median(times)); s.process == nil {
			return nil
		}
		for i := range times {
			time.Sleep(50 * time.Millisecond)
			took, err := s.timeRepair(ctx, fmt.Sprint("one", i, "-0"))
			if errors.Is(err, context.DeadlineExceeded) {
				t.set("Drift repaired in, ms", s.subject.name, "not within 5 s")
				return nil
			}
			if err != nil {
				return err
			}
			times[i] = milliseconds(took)
		}
		t.add("Drift repaired in, ms", s.subject.name, median(times))
		return nil
	})
}

// timeRepair edits a ConfigMap, and returns the time from sending that edit until a watch shows it undone.
func (s *site) timeRepair(ctx context.Context, name string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	configMaps := s.client.Resource(configMap.resource).Namespace(busy)
	changes, err := configMaps.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	if err != nil {
		return 0, err
	}
	defer changes.Stop()
	start, edited := time.Now(), false
	if _, err := configMaps.Patch(ctx, name, types.MergePatchType, []byte(`{"data": {"greeting": "edited"}}`), metav1.PatchOptions{FieldManager: "kubectl-patch"}); err != nil {
		return 0, err
	}
	for change := range changes.ResultChan() {
		greeting, _, _ := unstructured.NestedString(change.Object.(*unstructured.Unstructured).Object, "data", "greeting")
		if edited && greeting == "hello" {
			return time.Since(start), nil
		}
		edited = edited || greeting == "edited"
	}
	return 0, errors.Join(ctx.Err(), errors.New("the watch ended"))
}

func compareMemory(ctx context.Context, o options, t *table) error {
	var subjects []subject
	for _, who := range o.controllers() {
		crowded := who
		crowded.name += " beside 100 MB"
		crowded.start = func(ctx context.Context, s *site) error {
			for i := range 200 {
				manifest := strings.Replace(configMap.named(fmt.Sprint("unrelated-", i)), "hello", strings.Repeat("x", 500_000), 1)
				if err := s.create(ctx, configMap.resource, busy, manifest); err != nil {
					return err
				}
			}
			return who.start(ctx, s)
		}
		subjects = append(subjects, who, crowded)
	}
	return alternate(ctx, o.runs, subjects, burst, func(ctx context.Context, s *site) error {
		if _, err := s.install(ctx, "app", 100); err != nil {
			return err
		}
		peak, err := s.peakMemory()
		t.add("Peak memory with 100 Instances, MiB", s.subject.name, peak)
		return err
	})
}
