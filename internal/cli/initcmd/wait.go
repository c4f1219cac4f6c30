package initcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/pkg/admission"
	"planwright.dev/planwright/pkg/resource"
)

const pollInterval = 250 * time.Millisecond

// await calls check until it returns nil. It prints each new reason to go on waiting,
// and fails with the last one after --wait-timeout.
func (s *session) await(ctx context.Context, what string, check func(context.Context) error) error {
	limited := ctx
	if s.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, time.Duration(s.timeout)*time.Second)
		defer cancel()
	}
	last := "the API server has not answered"
	said := map[string]bool{}
	err := wait.PollUntilContextCancel(limited, pollInterval, true, func(ctx context.Context) (bool, error) {
		reason := check(ctx)
		if reason != nil && ctx.Err() == nil {
			if last = reason.Error(); !said[last] {
				said[last] = true
				s.say("Waiting for %s: %s", what, last)
			}
		}
		return reason == nil, nil
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("gave up waiting for %s after %d s: %s\nRunning this command again carries on from here", what, s.timeout, last)
	}
	return err
}

// waitUntilReady waits for an installed controller's rollout, or else only for a local run's webhook.
func (s *session) waitUntilReady(ctx context.Context, installed bool) error {
	check := s.checkAdmits
	if installed {
		check = s.checkReady
	}
	if err := s.await(ctx, "the controller", check); err != nil {
		return err
	}
	s.say("Planwright is ready.")
	return nil
}

func (s *session) checkAdmits(ctx context.Context) error {
	webhook, err := deploy.FindWebhook(ctx, s.Kube)
	if webhook == nil {
		return cmp.Or(err, admission.ErrNotRegistered)
	}
	return admission.Probe(ctx, s.Kudo, cmp.Or(webhook.Namespace, deploy.Namespace))
}

// checkReady returns nil once every replica is up to date and an Instance would be admitted.
func (s *session) checkReady(ctx context.Context) error {
	deployments := s.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(deploy.Namespace)
	deployment, err := deployments.Get(ctx, deploy.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	health := resource.HealthOf(deployment)
	if health.State == resource.Healthy {
		return s.checkAdmits(ctx)
	}
	pods, err := s.Kube.CoreV1().Pods(deploy.Namespace).List(ctx, metav1.ListOptions{LabelSelector: deploy.PodSelector})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if reason := trouble(&pod); reason != "" {
			return fmt.Errorf("pod %s %s", pod.Name, reason)
		}
	}
	return errors.New(health.Message)
}

// trouble says what keeps a pod from running, or "" if it only needs time.
func trouble(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "cannot be scheduled: " + condition.Message
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		waiting := container.State.Waiting
		if waiting == nil {
			continue
		}
		switch waiting.Reason {
		case "ContainerCreating", "PodInitializing":
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return fmt.Sprintf("cannot get image %s; push it, or name another with --upgrade --image (%s)", container.Image, waiting.Message)
		case "CrashLoopBackOff":
			return fmt.Sprintf("keeps failing; see 'kubectl -n %s logs %s --previous'", pod.Namespace, pod.Name)
		default:
			return fmt.Sprintf("cannot start: %s: %s", waiting.Reason, waiting.Message)
		}
	}
	return ""
}
