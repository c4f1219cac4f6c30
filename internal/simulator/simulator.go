package simulator

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/pkg/workqueue"
)

const (
	// Label opts a namespace in, with any value.
	Label = "simulator.planwright.dev/enabled"
	// OutcomeAnnotation on a pod holds its Outcome, unless Set gives another.
	OutcomeAnnotation = "simulator.planwright.dev/outcome"
	// User is the simulator's name in the audit log.
	User = "simulator"
)

// Simulator simulates the namespaces of one cluster.
type Simulator struct {
	client        kubernetes.Interface
	factory       informers.SharedInformerFactory
	core          coreinformers.Interface
	queue         *workqueue.Queue // of namespaces
	allNamespaces bool

	mu       sync.Mutex
	outcomes map[string]map[string]Outcome // by namespace and pod name prefix
}

// Start simulates the cluster's namespaces that have Label, or all of them, until stop is called.
func Start(cluster *localcluster.Cluster, allNamespaces bool) (_ *Simulator, stop func(), _ error) {
	config, _, err := cluster.Login(localcluster.Superuser(User))
	if err != nil {
		return nil, nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	s := &Simulator{
		client:        client,
		factory:       informers.NewSharedInformerFactory(client, 0),
		allNamespaces: allNamespaces,
		outcomes:      map[string]map[string]Outcome{},
	}
	s.core = s.factory.Core().V1()
	s.queue = workqueue.New("simulator", s.sync)
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    s.enqueue,
		UpdateFunc: func(_, obj any) { s.enqueue(obj) },
	}
	for _, informer := range []cache.SharedIndexInformer{
		s.core.Namespaces().Informer(), s.core.Pods().Informer(),
		s.core.PersistentVolumeClaims().Informer(), s.core.Services().Informer(),
	} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return nil, nil, err
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.factory.Start(ctx.Done())
	var workers sync.WaitGroup
	workers.Go(func() { s.queue.Run(ctx, 4) })
	return s, func() {
		cancel()
		workers.Wait()
		s.factory.Shutdown()
	}, nil
}

// Set decides the outcome of present and future pods whose names start with prefix. The longest prefix wins.
func (s *Simulator) Set(namespace, prefix string, outcome Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outcomes[namespace] == nil {
		s.outcomes[namespace] = map[string]Outcome{}
	}
	s.outcomes[namespace][prefix] = outcome
	s.queue.Add(cache.ObjectName{Name: namespace})
}

func (s *Simulator) outcome(pod *corev1.Pod) Outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcome, longest := Outcome(pod.Annotations[OutcomeAnnotation]), -1
	for prefix, set := range s.outcomes[pod.Namespace] {
		if len(prefix) > longest && strings.HasPrefix(pod.Name, prefix) {
			outcome, longest = set, len(prefix)
		}
	}
	return outcome
}

func (s *Simulator) enqueue(obj any) {
	if name, err := cache.ObjectToName(obj); err == nil {
		s.queue.Add(cache.ObjectName{Name: cmp.Or(name.Namespace, name.Name)})
	}
}

func (s *Simulator) sync(ctx context.Context, key cache.ObjectName) error {
	namespace, err := s.core.Namespaces().Lister().Get(key.Name)
	if err != nil {
		return ignoreRace(err)
	}
	if _, enabled := namespace.Labels[Label]; !enabled && !s.allNamespaces {
		return nil
	}
	return errors.Join(
		each(ctx, s.core.PersistentVolumeClaims().Lister().PersistentVolumeClaims(key.Name).List, s.provision),
		each(ctx, s.core.Services().Lister().Services(key.Name).List, s.balance),
		each(ctx, s.core.Pods().Lister().Pods(key.Name).List, s.runPod),
	)
}

func each[T any](ctx context.Context, list func(labels.Selector) ([]T, error), simulate func(context.Context, T) error) error {
	objects, err := list(labels.Everything())
	for _, obj := range objects {
		err = errors.Join(err, ignoreRace(simulate(ctx, obj)))
	}
	return err
}

// ignoreRace drops the errors of a stale cache: the event that refreshes it causes another sync.
func ignoreRace(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
