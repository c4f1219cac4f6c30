package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/localcluster"
)

// measureFeatures times what users call besides creating small Instances.
func measureFeatures(ctx context.Context, o options, t *table) error {
	return onSite(ctx, o.planwright(), burst, false, func(ctx context.Context, s *site) error {
		large, err := writeLargePackage(s.Dir)
		if err != nil {
			return err
		}
		for run := range o.runs {
			err := errors.Join(s.timeLargeBaseline(ctx, t), s.timeLarge(ctx, o, t, large, fmt.Sprint("large", run)))
			if err == nil && o.shared != "" {
				err = errors.Join(s.timePackage(ctx, o, t, filepath.Join(o.shared, "kafka"), run), s.timePackage(ctx, o, t, filepath.Join(o.shared, "cassandra"), run))
			}
			if err != nil {
				return err
			}
		}
		return errors.Join(s.timeAdmission(ctx, t), s.timeProfile(ctx, o, t))
	})
}

func (s *site) cli(ctx context.Context, o options, args ...string) error {
	cmd := exec.CommandContext(ctx, o.cli, append(args, "--namespace", busy)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig, "HOME="+s.Dir)
	return localcluster.RunCommand(cmd)
}

// action is one row of the table.
type action struct {
	row string
	do  func() error
}

// timeActions does each action in turn, with the controller at rest before it. One without a row is not timed.
func (s *site) timeActions(ctx context.Context, t *table, column string, actions ...action) error {
	for _, a := range actions {
		start := time.Now()
		if err := a.do(); err != nil {
			return err
		}
		if a.row != "" {
			t.add(a.row+", ms", column, milliseconds(time.Since(start)))
		}
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) command(ctx context.Context, o options, row string, args ...string) action {
	return action{row, func() error {
		// diff exits with 1 when it finds a difference.
		if err := s.cli(ctx, o, args...); args[0] != "diff" || exitCode(err) != 1 {
			return err
		}
		return nil
	}}
}

// timePackage waits for no plan, because no pod runs on a site.
func (s *site) timePackage(ctx context.Context, o options, t *table, folder string, run int) error {
	name := filepath.Base(folder)
	instance := fmt.Sprint("--instance=", name, run)
	return s.timeActions(ctx, t, name,
		s.command(ctx, o, "`package verify`", "package", "verify", folder),
		s.command(ctx, o, "`render`", "render", folder),
		s.command(ctx, o, "`install`", "install", folder, instance),
		s.command(ctx, o, "`diff`", "diff", instance),
		s.command(ctx, o, "`tree`", "tree", instance))
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return -1
}

// timeAdmission compares a dry run that the webhook sees with one that skips it.
func (s *site) timeAdmission(ctx context.Context, t *table) error {
	for _, edit := range [][2]string{
		{"A dry run of a plan trigger, with admission, ms", `{"spec": {"planExecution": {"planName": "deploy"}}}`},
		{"A dry run of a label, without, ms", `{"metadata": {"labels": {"a": "b"}}}`},
	} {
		took, err := medianTime(201, func(int) error {
			_, err := s.client.Resource(kudoInstance.resource).Namespace(busy).
				Patch(ctx, "first", types.MergePatchType, []byte(edit[1]), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			return err
		})
		if err != nil {
			return err
		}
		t.add(edit[0], "other", took)
	}
	return nil
}

func (s *site) timeProfile(ctx context.Context, o options, t *table) error {
	values := filepath.Join(s.Dir, "values.yaml")
	text := fmt.Sprintf("{kubeVersion: v1.34.3, serverURL: 'https://api.example.com:6443', token: abcdef.0123456789abcdef, caCertHash: 'sha256:%064d'}", 0)
	if err := os.WriteFile(values, []byte(text), 0o600); err != nil {
		return err
	}
	for _, args := range [][]string{{"profile", "render", "osp-ubuntu", "--values", values}, {"help", "get"}} {
		took, err := medianTime(11, func(int) error { return s.cli(ctx, o, args...) })
		if err != nil {
			return err
		}
		t.add(fmt.Sprintf("`%s %s`, ms", args[0], args[1]), "other", took)
	}
	return nil
}
