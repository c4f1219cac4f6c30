package simulator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Outcome is what becomes of a pod.
type Outcome string

const (
	// Succeed completes a Job's pod and makes any other ready. It is the default.
	Succeed Outcome = "Succeed"
	// Hold keeps a pod running but not ready, and so a Job active.
	Hold Outcome = "Hold"
	// Fail makes a Job's pod exit with status 1, and any other crash in a loop.
	Fail Outcome = "Fail"
	// ImagePullBackOff keeps a pod pending on its image.
	ImagePullBackOff Outcome = "ImagePullBackOff"
)

func (s *Simulator) runPod(ctx context.Context, pod *corev1.Pod) error {
	pods := s.client.CoreV1().Pods(pod.Namespace)
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		if *grace == 0 {
			return nil
		}
		return pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
	}
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	status := podStatus(pod, s.outcome(pod), metav1.Now())
	if status.Phase == pod.Status.Phase && equality.Semantic.DeepEqual(status.ContainerStatuses, pod.Status.ContainerStatuses) {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status = status
	_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func podStatus(pod *corev1.Pod, outcome Outcome, now metav1.Time) corev1.PodStatus {
	owner := metav1.GetControllerOf(pod)
	ofJob := owner != nil && owner.Kind == "Job"
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &pod.CreationTimestamp, QOSClass: pod.Status.QOSClass}
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: pod.CreationTimestamp}}
	ready := corev1.ConditionFalse
	exit := func(phase corev1.PodPhase, code int32, reason string) {
		status.Phase = phase
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, FinishedAt: now}}
	}
	wait := func(phase corev1.PodPhase, reason string) {
		status.Phase = phase
		state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "simulated"}}
	}
	switch {
	case outcome == Hold:
	case outcome == ImagePullBackOff:
		wait(corev1.PodPending, "ImagePullBackOff")
	case outcome == Fail && ofJob:
		exit(corev1.PodFailed, 1, "Error")
	case outcome == Fail:
		wait(corev1.PodRunning, "CrashLoopBackOff")
	case ofJob:
		exit(corev1.PodSucceeded, 0, "Completed")
	default:
		ready = corev1.ConditionTrue
	}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, State: state, Ready: ready == corev1.ConditionTrue,
		})
	}
	return status
}
