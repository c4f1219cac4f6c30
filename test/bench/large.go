package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// manyConfigMaps and a Namespace make up the large package.
const manyConfigMaps = 999

const largeColumn = "1,000 objects"

// The rows that have a baseline.
const (
	installRow   = "`install --wait`"
	repairRow    = "Repairing all objects, deleted while suspended"
	pruneRow     = "`update --wait`, pruning all objects"
	uninstallRow = "`uninstall --wait`"
)

// writeLargePackage writes a package of 1,000 objects. Its Namespace gives it a finalizer, so the controller tears it down.
func writeLargePackage(dir string) (string, error) {
	folder := filepath.Join(dir, "large")
	files := map[string]string{
		"params.yaml":           fmt.Sprintf("parameters: [{name: value, default: one}, {name: count, default: '%d'}]", manyConfigMaps),
		"templates/many.yaml":   "{{ range until (int .Params.count) }}\n---\n" + configMap.named("{{ $.Name }}-{{ . }}") + "\n{{ end }}",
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

// timeLarge takes an Instance of the large package through its whole life.
func (s *site) timeLarge(ctx context.Context, o options, t *table, folder, name string) error {
	instance := "--instance=" + name
	return s.timeActions(ctx, t, largeColumn,
		s.command(ctx, o, "`package verify`", "package", "verify", folder),
		s.command(ctx, o, "`render`", "render", folder),
		s.command(ctx, o, installRow, "install", folder, instance, "--wait"),
		s.command(ctx, o, "`update --wait`, changing one object", "update", instance, "-p", "value=two", "--wait"),
		s.command(ctx, o, "`diff`", "diff", instance),
		s.command(ctx, o, "`tree`", "tree", instance),
		action{"", func() error {
			took, err := s.timeRepair(ctx, fmt.Sprint(name, "-", manyConfigMaps/2))
			t.add("Repairing one edited object, ms", largeColumn, milliseconds(took))
			return err
		}},
		s.command(ctx, o, "", "suspend", instance),
		action{"", func() error { return s.deleteMany(ctx, name) }},
		action{repairRow, func() error { return s.awaitMany(ctx, name, s.command(ctx, o, "", "resume", instance).do) }},
		s.command(ctx, o, pruneRow, "update", instance, "-p", "count=0", "--wait"),
		s.command(ctx, o, "", "update", instance, "-p", fmt.Sprint("count=", manyConfigMaps), "--wait"),
		s.command(ctx, o, uninstallRow, "uninstall", instance, "--wait"))
}

// timeLargeBaseline makes the bare writes, 16 at a time.
func (s *site) timeLargeBaseline(ctx context.Context, t *table) error {
	create := func() error {
		return eachOfMany(baselineName, func(name string) error { return s.apply(ctx, configMap, name) })
	}
	remove := func() error { return s.deleteMany(ctx, baselineName) }
	return s.timeActions(ctx, t, baselineName, action{installRow, create}, action{pruneRow, remove}, action{repairRow, create}, action{uninstallRow, remove})
}

func (s *site) deleteMany(ctx context.Context, prefix string) error {
	return eachOfMany(prefix, func(name string) error {
		return s.client.Resource(configMap.resource).Namespace(busy).Delete(ctx, name, metav1.DeleteOptions{})
	})
}

func eachOfMany(prefix string, do func(name string) error) error {
	var group errgroup.Group
	group.SetLimit(parallel)
	for i := range manyConfigMaps {
		group.Go(func() error { return do(fmt.Sprint(prefix, "-", i)) })
	}
	return group.Wait()
}

// awaitMany calls start, and waits until all of an Instance's ConfigMaps exist.
func (s *site) awaitMany(ctx context.Context, instance string, start func() error) error {
	changes, err := s.client.Resource(configMap.resource).Namespace(busy).Watch(ctx, metav1.ListOptions{LabelSelector: kudo.InstanceLabel + "=" + instance})
	if err != nil {
		return err
	}
	defer changes.Stop()
	if err := start(); err != nil {
		return err
	}
	missing := manyConfigMaps
	for change := range changes.ResultChan() {
		if change.Type == watch.Added {
			if missing--; missing == 0 {
				return nil
			}
		}
	}
	return fmt.Errorf("the watch ended with %d ConfigMaps missing", missing)
}
