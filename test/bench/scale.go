package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func measureScale(ctx context.Context, o options, t *table) error {
	for _, count := range slices.Repeat([]int{o.scale / 10, o.scale}, o.runs) {
		err := onSite(ctx, o.planwright(), burst, false, func(ctx context.Context, s *site) error {
			add := func(row string, value float64) { t.add(row, fmt.Sprint(count, " Instances"), value) }
			for _, measure := range []func(context.Context, options, int, func(string, float64)) error{s.fill, s.restart, s.query} {
				if err := measure(ctx, o, count, add); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// fill creates the Instances in one namespace, while a neighbour creates one after another.
func (s *site) fill(ctx context.Context, o options, count int, add func(string, float64)) error {
	var group errgroup.Group
	var took time.Duration
	var waits []float64
	filling, filled := context.WithCancel(ctx)
	group.Go(func() (err error) {
		defer filled()
		took, err = s.install(ctx, "app", count)
		return err
	})
	for i := 0; filling.Err() == nil; i++ {
		time.Sleep(time.Second)
		wait, err := s.timeNeighbour(ctx, fmt.Sprint("during-", i))
		if err != nil {
			return err
		}
		waits = append(waits, milliseconds(wait))
	}
	if err := errors.Join(group.Wait(), s.settle(ctx)); err != nil {
		return err
	}
	add("Time for each Instance, ms", milliseconds(took)/float64(count))
	add("One Instance in another namespace meanwhile, ms", median(waits))
	peak, err := s.peakMemory()
	if add("Peak memory, MiB", peak); err == nil && o.profile != "" {
		err = download(ctx, http.DefaultClient, "http://"+s.controller.Options.HTTPAddress+"/debug/pprof/heap?gc=1", filepath.Join(o.profile, "heap.pprof"))
	}
	return err
}

// timeNeighbour times one Instance that does not wait for the benchmark's own turns.
func (s *site) timeNeighbour(ctx context.Context, name string) (time.Duration, error) {
	start := time.Now()
	if err := s.create(ctx, kudoInstance.resource, neighbour, kudoInstance.named(name)); err != nil {
		return 0, err
	}
	err := s.ready.await(ctx, neighbour, name)
	return time.Since(start), err
}

// restart compares the time until a new process has done a person's edit with that of listing what it caches.
func (s *site) restart(ctx context.Context, o options, _ int, add func(string, float64)) error {
	if err := s.process.Stop(); err != nil {
		return err
	}
	start := time.Now()
	before, err := s.versions(ctx)
	if err != nil {
		return err
	}
	add("Listing the same objects, s", time.Since(start).Seconds())

	start = time.Now()
	if err := s.startController(ctx, o); err != nil {
		return err
	}
	if _, err := s.timeNeighbour(ctx, "after-restart"); err != nil {
		return err
	}
	add("Restart until a new Instance is Ready, s", time.Since(start).Seconds())
	if err := s.settle(ctx); err != nil {
		return err
	}
	add("Restart until all have been checked, s", time.Since(start).Seconds())
	peak, peakErr := s.peakMemory()
	add("Peak memory after a restart, MiB", peak)

	after, err := s.versions(ctx)
	written := 0
	for key, version := range before {
		if after[key] != version {
			written++
		}
	}
	add("Objects written by the restart", float64(written))
	return errors.Join(peakErr, err)
}

// versions lists the Instances and their objects, records included, and returns their resourceVersions.
func (s *site) versions(ctx context.Context) (map[string]string, error) {
	versions := map[string]string{}
	for _, resource := range []schema.GroupVersionResource{kudoInstance.resource, configMap.resource, secret.resource, account.resource, service.resource} {
		list, err := s.client.Resource(resource).Namespace(busy).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			versions[resource.Resource+"/"+item.GetName()] = item.GetResourceVersion()
		}
	}
	return versions, nil
}

func (s *site) query(ctx context.Context, o options, _ int, add func(string, float64)) error {
	for _, args := range [][]string{{"get", "instances"}, {"tree", "--instance", "app-7"}} {
		took, err := medianTime(3, func(int) error { return s.cli(ctx, o, args...) })
		if err != nil {
			return err
		}
		add(fmt.Sprintf("`%s`, ms", args[0]), took)
	}
	return nil
}
