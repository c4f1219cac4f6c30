package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/nested"
	"planwright.dev/planwright/internal/wire"
)

const (
	// busy takes the load. The other namespace shows what that does to a neighbour.
	busy, neighbour = "busy", "neighbour"
	patience        = 20 * time.Minute
)

var namespaces = []string{busy, neighbour}

// site is a new cluster, with no controller manager, on which one subject runs.
type site struct {
	*localcluster.Cluster
	subject  subject
	workload workload

	client, subjectClient dynamic.Interface
	subjectKubeconfig     string
	// process is nil for the baseline, and controller for all but Planwright.
	process    *localcluster.Process
	controller *localcluster.Controller

	turns            *semaphore.Weighted
	ready, available *milestones
}

// onSite sets a site up, warms it with one Instance, and removes it after measure.
func onSite(ctx context.Context, who subject, w workload, audit bool, measure func(context.Context, *site) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	cluster, err := localcluster.Start(ctx, localcluster.Options{Audit: audit})
	if err != nil {
		cancel()
		return err
	}
	s := &site{Cluster: cluster, subject: who, workload: w, turns: semaphore.NewWeighted(parallel)}
	defer func() {
		if cancel(); s.process != nil {
			s.process.Kill()
		}
		cluster.Stop()
	}()
	if err = s.setUp(ctx); err == nil {
		err = measure(ctx, s)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", who.name, err)
	}
	return nil
}

func (s *site) setUp(ctx context.Context) error {
	config, kubeconfig, err := s.Login(localcluster.Superuser(subjectUser))
	if err != nil {
		return err
	}
	s.subjectKubeconfig = kubeconfig
	if s.client, err = connect(s.Config); err != nil {
		return err
	}
	if s.subjectClient, err = connect(config); err != nil {
		return err
	}
	for _, name := range namespaces {
		if err := s.create(ctx, corev1.SchemeGroupVersion.WithResource("namespaces"), "", `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "`+name+`"}}`); err != nil {
			return err
		}
	}
	if err := s.subject.start(ctx, s); err != nil {
		return err
	}
	// A peer says nothing of when it is ready, so the first Instance is tried until it is taken.
	warmUp := s.subject.instance
	if err := eventually(ctx, func() error { return s.create(ctx, warmUp.resource, busy, warmUp.named("first")) }); err != nil {
		return err
	}
	s.ready = watchFor(ctx, s.client, warmUp.resource, isReady, cache.ResourceEventHandlerFuncs{})
	if s.workload.isGated() {
		s.available = watchFor(ctx, s.client, deployment.resource, isAvailable, s.rollOut(ctx))
	}
	if err := s.finish(ctx, "first", s.turns.Acquire(ctx, 1)); err != nil {
		return err
	}
	return s.settle(ctx)
}

// connect gives the benchmark, and so the baseline, the controller's own kind of client.
func connect(config *rest.Config) (dynamic.Interface, error) {
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return wire.NewDynamic(config, connection)
}

func eventually(ctx context.Context, try func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = try()
		return last == nil, nil
	})
	return errors.Join(err, last)
}

func (s *site) create(ctx context.Context, resource schema.GroupVersionResource, namespace, manifest string) error {
	return createIn(ctx, s.client.Resource(resource).Namespace(namespace), manifest)
}

func createIn(ctx context.Context, objects dynamic.ResourceInterface, manifest string) error {
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON([]byte(manifest)); err != nil {
		return err
	}
	_, err := objects.Create(ctx, obj, metav1.CreateOptions{})
	return err
}

func (s *site) installCRDs(ctx context.Context, folder string) error {
	kubectl, err := localcluster.Program(ctx, "kubectl")
	if err != nil {
		return err
	}
	run := func(args ...string) error {
		return localcluster.RunCommand(exec.CommandContext(ctx, kubectl, append(args, "--kubeconfig", s.Kubeconfig, "--cache-dir", s.Dir, "-f", folder)...))
	}
	if err := run("create"); err != nil {
		return err
	}
	return eventually(ctx, func() error { return run("wait", "--for=condition=Established") })
}

// install creates Instances, 16 at a time, and returns the time from the first create until all are Ready.
func (s *site) install(ctx context.Context, prefix string, count int) (time.Duration, error) {
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for i := range count {
		if s.turns.Acquire(ctx, 1) != nil {
			break
		}
		group.Go(func() error {
			name := fmt.Sprint(prefix, "-", i)
			return s.finish(ctx, name, s.create(ctx, s.subject.instance.resource, busy, s.subject.instance.named(name)))
		})
	}
	err := group.Wait()
	return time.Since(start), err
}

// finish takes the outcome of a create, gives back its turn, and waits until the Instance is Ready.
func (s *site) finish(ctx context.Context, name string, err error) error {
	if err == nil && s.subject.work != nil {
		err = s.subject.work(ctx, s, name)
	}
	if s.turns.Release(1); err != nil {
		return err
	}
	return s.ready.await(ctx, busy, name)
}

func isReady(instance *unstructured.Unstructured) bool {
	return slices.ContainsFunc(nested.Maps(instance.Object, "status", "conditions"), func(condition map[string]any) bool {
		return condition["type"] == "Ready" && condition["status"] == "True"
	})
}
