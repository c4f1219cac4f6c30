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
		packages := []string{large}
		if o.shared != "" {
			packages = append(packages, filepath.Join(o.shared, "kafka"), filepath.Join(o.shared, "cassandra"))
		}
		for _, folder := range packages {
			if err := s.timePackage(ctx, o, t, folder); err != nil {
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

// writeLargePackage writes a package of 1,000 objects. Its Namespace gives it a finalizer, so the controller tears it down.
func writeLargePackage(dir string) (string, error) {
	folder := filepath.Join(dir, "1000-objects")
	files := map[string]string{
		"params.yaml":           "parameters: [{name: value, default: one}]",
		"templates/many.yaml":   "{{ range until 999 }}\n---\n" + configMap.named("{{ $.Name }}-{{ . }}") + "\n{{ end }}",
		"templates/shared.yaml": `{apiVersion: v1, kind: Namespace, metadata: {name: "{{ .Name }}", labels: {value: "{{ .Params.value }}"}}}`,
		"operator.yaml": `{name: large, operatorVersion: 1.0.0, kubernetesVersion: 1.30.0, tasks: [{name: all, kind: Apply, spec: {resources: [shared.yaml, many.yaml]}}],
  plans: {deploy: {phases: [{name: main, steps: [{name: all, tasks: [all]}]}]}}}`,
	}
	errs := []error{os.MkdirAll(filepath.Join(folder, "templates"), 0o755)}
	for name, content := range files {
		errs = append(errs, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	return folder, errors.Join(errs...)
}

// timePackage waits for plans only in the large package, because no pod runs on a site.
func (s *site) timePackage(ctx context.Context, o options, t *table, folder string) error {
	type command struct {
		row  string
		args []string
	}
	name := filepath.Base(folder)
	for run := range o.runs {
		instance := fmt.Sprint("--instance=x", name[:4], run)
		commands := []command{
			{"package verify", []string{"package", "verify", folder}},
			{"render", []string{"render", folder}},
			{"install", []string{"install", folder, instance}},
		}
		if filepath.Dir(folder) == s.Dir {
			commands[2] = command{"install --wait", []string{"install", folder, instance, "--wait"}}
			commands = append(commands, command{"update --wait", []string{"update", instance, "-p", "value=two", "--wait"}}, command{"tree", []string{"tree", instance}})
		}
		commands = append(commands, command{"diff", []string{"diff", instance}})
		if filepath.Dir(folder) == s.Dir {
			commands = append(commands, command{"uninstall --wait", []string{"uninstall", instance, "--wait"}})
		}
		for _, c := range commands {
			start := time.Now()
			// diff exits with 1 when it finds a difference.
			if err := s.cli(ctx, o, c.args...); err != nil && (c.row != "diff" || exitCode(err) != 1) {
				return err
			}
			t.add("`"+c.row+"`, ms", name, milliseconds(time.Since(start)))
			if err := s.settle(ctx); err != nil {
				return err
			}
		}
	}
	return nil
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
