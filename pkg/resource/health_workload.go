package resource

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"planwright.dev/planwright/internal/nested"
)

func desiredReplicas(obj map[string]any) int64 {
	if replicasPath.get(obj) == nil {
		return 1
	}
	return nested.Int(obj, "spec", "replicas")
}

// A missed progress deadline is not fatal: the rollout goes on, and a step's
// timeout decides how long to wait for it.
func deploymentHealth(obj map[string]any) Health {
	desired, status := desiredReplicas(obj), nested.Map(obj, "status")
	updated, available := nested.Int(status, "updatedReplicas"), nested.Int(status, "availableReplicas")
	switch old := nested.Int(status, "replicas") - updated; {
	case updated < desired:
		return waiting("%d of %d replicas are updated%s", updated, desired, rolloutTrouble(obj))
	case old > 0:
		return waiting("%d old replicas are still running%s", old, rolloutTrouble(obj))
	case available < updated:
		return waiting("%d of %d replicas are available%s", available, updated, rolloutTrouble(obj))
	}
	return healthy
}

// rolloutTrouble says why a rollout is stuck, where no pod can.
func rolloutTrouble(obj map[string]any) string {
	if failure := conditionOf(obj, "ReplicaFailure"); failure.isTrue() {
		return failure.detail()
	}
	if progressing := conditionOf(obj, "Progressing"); progressing != nil && !progressing.isTrue() {
		return progressing.detail()
	}
	return ""
}

func statefulSetHealth(obj map[string]any) Health {
	desired, status, strategy := desiredReplicas(obj), nested.Map(obj, "status"), nested.Map(obj, "spec", "updateStrategy")
	if ready := nested.Int(status, "readyReplicas"); ready < desired {
		return waiting("%d of %d replicas are ready", ready, desired)
	}
	updated, toUpdate := nested.Int(status, "updatedReplicas"), desired-nested.Int(strategy, "rollingUpdate", "partition")
	switch {
	case strategy["type"] == "OnDelete":
		// Pods are updated when someone deletes them, which may be a later step.
	case strategy["rollingUpdate"] != nil && updated < toUpdate,
		strategy["rollingUpdate"] == nil && nested.String(status, "currentRevision") != nested.String(status, "updateRevision"):
		return waiting("%d of %d replicas are updated", updated, toUpdate)
	}
	return healthy
}

func daemonSetHealth(obj map[string]any) Health {
	status := nested.Map(obj, "status")
	desired := nested.Int(status, "desiredNumberScheduled")
	updated, available := nested.Int(status, "updatedNumberScheduled"), nested.Int(status, "numberAvailable")
	switch {
	case updated < desired && nested.String(obj, "spec", "updateStrategy", "type") != "OnDelete":
		return waiting("%d of %d pods are updated", updated, desired)
	case available < desired:
		return waiting("%d of %d pods are available", available, desired)
	}
	return healthy
}

func replicaSetHealth(obj map[string]any) Health {
	if desired, available := desiredReplicas(obj), nested.Int(obj, "status", "availableReplicas"); available < desired {
		return waiting("%d of %d replicas are available%s", available, desired, rolloutTrouble(obj))
	}
	return healthy
}

func jobHealth(obj map[string]any) Health {
	if failure := conditionOf(obj, "Failed"); failure.isTrue() {
		return failed("it failed%s", failure.detail())
	}
	succeeded, completions := nested.Int(obj, "status", "succeeded"), max(1, nested.Int(obj, "spec", "completions"))
	doomed := conditionOf(obj, "FailureTarget")
	switch {
	case conditionOf(obj, "Complete").isTrue():
		return healthy
	case doomed.isTrue():
		return waiting("it is stopping its pods%s", doomed.detail())
	case succeeded >= completions && nested.Int(obj, "status", "active") == 0:
		return healthy
	case nested.Value(obj, "spec", "suspend") == true:
		return waiting("it is suspended")
	}
	return waiting("%d of %d completions have succeeded", succeeded, completions)
}

func podHealth(obj map[string]any) Health {
	phase := nested.String(obj, "status", "phase")
	if phase == "Succeeded" || phase == "Running" && conditionOf(obj, "Ready").isTrue() {
		return healthy
	}
	if phase == "Failed" {
		return failed("it failed%s", podTrouble(obj))
	}
	return waiting("it is not ready%s", podTrouble(obj))
}

// PodTrouble says what keeps a pod from running, as in "pod web-0:
// ImagePullBackOff: ...". It returns "" for a pod that is merely starting.
func PodTrouble(pod *unstructured.Unstructured) string {
	if trouble := podTrouble(pod.Object); trouble != "" {
		return "pod " + pod.GetName() + trouble
	}
	return ""
}

// podTrouble leaves out what a container wrote as it ended, which may be anything.
func podTrouble(obj map[string]any) string {
	status := nested.Map(obj, "status")
	if status["phase"] == "Failed" && status["reason"] != nil {
		return condition(status).detail()
	}
	if scheduled := conditionOf(obj, "PodScheduled"); scheduled.isFalse() {
		return scheduled.detail()
	}
	containers := append(nested.Maps(status, "initContainerStatuses"), nested.Maps(status, "containerStatuses")...)
	for _, container := range containers {
		state := nested.Map(container, "state", "waiting")
		if reason := nested.String(state, "reason"); reason != "" && reason != "ContainerCreating" && reason != "PodInitializing" {
			return condition(state).detail()
		}
		if ended := nested.Map(container, "state", "terminated"); nested.Int(ended, "exitCode") != 0 {
			return fmt.Sprintf("%s: container %s exited with code %d",
				condition{"reason": ended["reason"]}.detail(), nested.String(container, "name"), nested.Int(ended, "exitCode"))
		}
	}
	if ready := conditionOf(obj, "Ready"); status["phase"] == "Running" && ready.isFalse() {
		return ready.detail()
	}
	return ""
}

// SelectsPod reports whether the pod is one of the workload's. A Pod selects itself.
func SelectsPod(workload, pod *unstructured.Unstructured) bool {
	if workload.GetNamespace() != pod.GetNamespace() {
		return false
	}
	written := nested.Map(workload.Object, "spec", "selector")
	switch kindOf(workload) {
	case PodKind:
		return workload.GetName() == pod.GetName()
	case rcKind:
		written = map[string]any{"matchLabels": written}
	case deploymentKind, StatefulSetKind, daemonSetKind, replicaSetKind, JobKind:
	default:
		return false
	}
	var typed metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(written, &typed) != nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(&typed)
	return err == nil && !selector.Empty() && selector.Matches(labels.Set(pod.GetLabels()))
}
