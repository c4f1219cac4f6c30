package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// A shell waits for completions, so an unreachable cluster must not hold it for long.
const completionTimeout = 5 * time.Second

// InstanceVerb is the work of a command that acts on an existing Instance.
type InstanceVerb func(ctx context.Context, s *Session, instance *kudo.Instance) error

// OnInstance gives a command the --instance flag, and makes it read that Instance and run the verb.
func OnInstance(e *env.Env, cmd *cobra.Command, verb InstanceVerb) *cobra.Command {
	var name string
	AddInstanceFlag(e, cmd, &name, "Name of the Instance (required)")
	if cmd.Args == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("'%s' takes no arguments, but got %q; name the Instance with --instance", cmd.CommandPath(), args[0])
			}
			return nil
		}
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if name == "" {
			return errors.New("name the Instance with --instance")
		}
		s, err := Connect(cmd.Context(), e)
		if err != nil {
			return err
		}
		instance, err := s.Instance(cmd.Context(), name)
		if err != nil {
			return err
		}
		return verb(cmd.Context(), s, instance)
	}
	return cmd
}

// AddInstanceFlag registers --instance, with the completion of existing names.
func AddInstanceFlag(e *env.Env, cmd *cobra.Command, name *string, usage string) {
	cmd.Flags().StringVar(name, "instance", "", usage)
	complete(e, cmd, "instance", func(ctx context.Context, s *Session) ([]string, error) {
		table, err := s.Table(ctx, Query{Resource: "instances", Namespace: s.Namespace})
		if err != nil {
			return nil, err
		}
		names := make([]string, len(table.Rows))
		for i, row := range table.Rows {
			names[i] = row.Name()
		}
		return names, nil
	})
}

// CompleteFromInstance completes a flag with values from the Instance that --instance names.
func CompleteFromInstance(e *env.Env, cmd *cobra.Command, flag string, values func(*kudo.Instance) []string) {
	complete(e, cmd, flag, func(ctx context.Context, s *Session) ([]string, error) {
		instance, err := s.Instance(ctx, cmd.Flag("instance").Value.String())
		if err != nil {
			return nil, err
		}
		return values(instance), nil
	})
}

// CompleteParameters completes a flag with the names of the parameters that
// the Instance's version declares, each followed by the suffix.
func CompleteParameters(e *env.Env, cmd *cobra.Command, flag, suffix string) {
	complete(e, cmd, flag, func(ctx context.Context, s *Session) ([]string, error) {
		instance, err := s.Instance(ctx, cmd.Flag("instance").Value.String())
		if err != nil {
			return nil, err
		}
		version, err := s.Version(ctx, instance)
		if version == nil || err != nil {
			return nil, err
		}
		var names []string
		for _, parameter := range version.Spec.Parameters {
			names = append(names, parameter.Name+suffix)
		}
		return names, nil
	})
}

// PlanNames lists the plans that an Instance's status knows.
func PlanNames(instance *kudo.Instance) []string {
	return slices.Sorted(maps.Keys(instance.Status.PlanStatus))
}

func complete(e *env.Env, cmd *cobra.Command, flag string, list func(context.Context, *Session) ([]string, error)) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		directive := cobra.ShellCompDirectiveNoFileComp
		s, err := Connect(ctx, e)
		if err != nil {
			return nil, directive
		}
		values, err := list(ctx, s)
		if err != nil {
			return nil, directive
		}
		values = slices.DeleteFunc(values, func(value string) bool { return !strings.HasPrefix(value, typed) })
		if len(values) > 0 && strings.HasSuffix(values[0], "=") {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return values, directive
	}))
}
