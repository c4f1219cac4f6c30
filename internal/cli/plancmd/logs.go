package plancmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

type logs struct {
	plan, runID string
	follow      bool
	tail        int64
}

func logsCommand(e *env.Env) *cobra.Command {
	var o logs
	cmd := cluster.OnInstance(e, &cobra.Command{
		Use:   "logs",
		Short: "Print the logs of a run's Jobs",
		Long: "Print the logs of a run's Jobs, oldest first. Each container's log is headed by its name, on the error stream.\n" +
			"A Job lasts until its plan deletes it or a later run replaces it, and its logs go with it.",
		Example: e.Example(`
			# The newest run
			$ plan logs --instance db

			# The newest backup
			$ plan logs --instance db --name backup`),
	}, o.run)
	cmd.Flags().StringVar(&o.plan, "name", "", "Show the newest run of this plan")
	cmd.Flags().StringVar(&o.runID, "run", "", "Show this run, as 'plan history' names it")
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "Keep printing until the containers that have started have exited")
	cmd.Flags().Int64Var(&o.tail, "tail", -1, "Lines to show from the end of each log; -1 for all")
	cmd.MarkFlagsMutuallyExclusive("name", "run")
	cluster.CompleteFromInstance(e, cmd, "name", cluster.PlanNames)
	cluster.CompleteFromInstance(e, cmd, "run", cluster.RunIDs)
	return cmd
}

func (o *logs) run(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
	run, err := o.pickRun(s, instance)
	if err != nil {
		return err
	}
	jobs, err := jobsOf(ctx, s, instance, run)
	if err != nil {
		return err
	}
	if len(jobs) == 0 {
		return fmt.Errorf("run %s of plan %s has no Jobs: it made none, or they have been deleted; pick another with --name or --run", cluster.RunID(run.UID), run.Plan)
	}
	var errs []error
	for i := range jobs {
		errs = append(errs, o.printJob(ctx, s, &jobs[i]))
	}
	return errors.Join(errs...)
}

func (o *logs) pickRun(s *cluster.Session, instance *kudo.Instance) (kudo.Run, error) {
	if o.runID != "" {
		return s.FindRun(instance, o.runID)
	}
	if status := instance.Status.PlanStatus[o.plan]; status.UID != "" {
		return kudo.Run{Plan: o.plan, UID: status.UID}, nil
	}
	if o.plan == "" && len(instance.Status.History) > 0 {
		return instance.Status.History[0], nil
	}
	return kudo.Run{}, fmt.Errorf("no such run is recorded; see %s", s.Hint("plan status", instance.Name))
}

// jobsOf finds a run's Jobs, oldest first. A retry continues the run that it
// resumes, but the Jobs of the steps that it skipped remain that earlier run's.
func jobsOf(ctx context.Context, s *cluster.Session, instance *kudo.Instance, run kudo.Run) ([]batchv1.Job, error) {
	namespaces := sets.New(instance.Namespace)
	applied := map[string]int{}
	for i, entry := range instance.Status.Inventory {
		if entry.Kind == "Job" {
			namespaces.Insert(entry.Namespace)
			applied[entry.Name] = i
		}
	}
	var jobs []batchv1.Job
	for _, namespace := range sets.List(namespaces) {
		list, err := s.Kube.BatchV1().Jobs(namespace).List(ctx, cluster.LabelledFor(instance))
		if err != nil {
			return nil, err
		}
		for _, job := range list.Items {
			if job.Annotations[kudo.PlanUIDAnnotation] == string(run.UID) {
				jobs = append(jobs, job)
			}
		}
	}
	slices.SortStableFunc(jobs, func(a, b batchv1.Job) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), applied[a.Name]-applied[b.Name])
	})
	return jobs, nil
}

func (o *logs) printJob(ctx context.Context, s *cluster.Session, job *batchv1.Job) error {
	selector, err := metav1.LabelSelectorAsSelector(job.Spec.Selector)
	if err != nil {
		return err
	}
	pods, err := s.Kube.CoreV1().Pods(job.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return err
	}
	if len(pods.Items) == 0 {
		s.Env.Warnf("Job %s has no pods", job.Name)
	}
	slices.SortStableFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var errs []error
	for i := range pods.Items {
		pod := &pods.Items[i]
		started := cluster.StartedContainers(pod)
		if len(started) == 0 {
			s.Env.Warnf("pod %s of Job %s has not started a container yet", pod.Name, job.Name)
		}
		for _, container := range started {
			fmt.Fprintf(s.Env.ErrOut, "==> Job %s, pod %s, container %s <==\n", job.Name, pod.Name, container.Name)
			if err := o.printContainer(ctx, s, pod, container.Name); err != nil {
				errs = append(errs, fmt.Errorf("pod %s, container %s: %w", pod.Name, container.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}

func (o *logs) printContainer(ctx context.Context, s *cluster.Session, pod *corev1.Pod, container string) error {
	options := &corev1.PodLogOptions{Container: container, Follow: o.follow}
	if o.tail >= 0 {
		options.TailLines = &o.tail
	}
	stream, err := s.Kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return err
	}
	_, err = io.Copy(s.Env.Out, stream)
	return errors.Join(err, stream.Close())
}
