package main

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// parallel is how many clients create Instances, and how many workers a peer is given.
	parallel = 16
	// rolloutTime is how long after it appears a Deployment is marked available.
	rolloutTime = 5 * time.Second
)

// workload is a number of Instances, each of two serial steps.
type workload struct {
	count int
	steps [2][]object
}

// object is a manifest in which NAME stands for the Instance's name.
type object struct {
	resource schema.GroupVersionResource
	manifest string
}

func (o object) named(name string) string { return strings.ReplaceAll(o.manifest, "NAME", name) }

var (
	configMap = object{corev1.SchemeGroupVersion.WithResource("configmaps"),
		`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "NAME"}, "data": {"greeting": "hello", "owner": "NAME"}}`}
	secret = object{corev1.SchemeGroupVersion.WithResource("secrets"),
		`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "NAME"}, "data": {"password": "c2VjcmV0"}}`}
	account = object{corev1.SchemeGroupVersion.WithResource("serviceaccounts"),
		`{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "NAME"}}`}
	service = object{corev1.SchemeGroupVersion.WithResource("services"),
		`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "NAME"}, "spec": {"clusterIP": "None", "selector": {"app": "NAME"}, "ports": [{"port": 80}]}}`}
	deployment = object{appsv1.SchemeGroupVersion.WithResource("deployments"),
		`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "NAME"}, "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "NAME"}},
  "template": {"metadata": {"labels": {"app": "NAME"}}, "spec": {"containers": [{"name": "main", "image": "nginx"}]}}}}`}

	burst = workload{500, [2][]object{{configMap, secret}, {account, service}}}
	gated = workload{300, [2][]object{{configMap, secret, deployment}, {account, service}}}
)

func (w workload) isGated() bool { return w.steps[0][len(w.steps[0])-1] == deployment }
