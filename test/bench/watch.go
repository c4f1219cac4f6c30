package main

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// milestones tells when each object of a kind first met a condition.
type milestones struct {
	mu      sync.Mutex
	reached map[cache.ObjectName]chan struct{}
}

// watchFor watches a kind until ctx is done. It passes every event on to also.
func watchFor(ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource, met func(*unstructured.Unstructured) bool, also cache.ResourceEventHandlerFuncs) *milestones {
	m := &milestones{reached: map[cache.ObjectName]chan struct{}{}}
	check := func(obj any) {
		if u := obj.(*unstructured.Unstructured); met(u) {
			reached := m.channel(cache.MetaObjectToName(u))
			select {
			case <-reached:
			default:
				close(reached)
			}
		}
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(client, resource, metav1.NamespaceAll, 0, nil, nil).Informer()
	// Only an informer that has stopped refuses a handler.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) {
			check(obj)
			also.OnAdd(obj, false)
		},
		UpdateFunc: func(old, obj any) {
			check(obj)
			also.OnUpdate(old, obj)
		},
	})
	go informer.RunWithContext(ctx)
	return m
}

func (m *milestones) channel(key cache.ObjectName) chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reached[key] == nil {
		m.reached[key] = make(chan struct{})
	}
	return m.reached[key]
}

func (m *milestones) await(ctx context.Context, namespace, name string) error {
	select {
	case <-m.channel(cache.NewObjectName(namespace, name)):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s/%s: %w", namespace, name, ctx.Err())
	}
}
