package pkgcmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/packages"
)

// edits completes a verb that adds something to the package in --dir.
func edits(e *env.Env, cmd *cobra.Command, add func(draft *packages.Draft, args []string) ([]string, error)) *cobra.Command {
	var dir string
	cmd.Flags().StringVar(&dir, "dir", "", "Folder of the package (default: this folder, or the only package directly below it)")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if dir == "" {
			if dir, err = nearbyPackage(); err != nil {
				return fmt.Errorf("%w (use --dir)", err)
			}
		}
		draft, err := packages.Open(dir)
		if err != nil {
			return err
		}
		written, err := add(draft, args)
		reportWritten(e, written)
		return err
	}
	return cmd
}

func addMaintainer(e *env.Env) *cobra.Command {
	return edits(e, &cobra.Command{
		Use:     "maintainer NAME EMAIL",
		Short:   "Add a maintainer to operator.yaml",
		Example: e.Example(`$ package add maintainer "Platform team" platform@example.com`),
		Args:    cobra.ExactArgs(2),
	}, func(draft *packages.Draft, args []string) ([]string, error) {
		return draft.AddMaintainer(kudo.Maintainer{Name: args[0], Email: args[1]})
	})
}

func addParameter(e *env.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "parameter NAME",
		Short: "Declare a parameter in params.yaml",
		Example: e.Example(`
			$ package add parameter replicas --type integer --default 3 --description "How many pods run."
			$ package add parameter tier --enum small,large --default small --immutable`),
		Args: cobra.ExactArgs(1),
	}
	var p packages.Declaration
	flags := cmd.Flags()
	defaultValue := flags.String("default", "", "Value when an Instance sets none")
	required := flags.Bool("required", true, "Demand a value unless there is a default")
	flags.StringVar((*string)(&p.Type), "type", "", "string (the default), integer, number, boolean, array or map")
	flags.StringVar(&p.Description, "description", "", "What the parameter does")
	flags.StringVar(&p.DisplayName, "display-name", "", "Name for user interfaces")
	flags.StringSliceVar(&p.Enum, "enum", nil, "The only values allowed")
	flags.BoolVar(&p.Immutable, "immutable", false, "Fix the value when the Instance is created")
	flags.StringVar(&p.Trigger, "trigger", "", "Plan that a change runs")
	flags.StringVar(&p.Group, "group", "", "Group to list the parameter under")
	flags.StringVar(&p.Hint, "hint", "", "Short help for user interfaces")
	flags.BoolVar(&p.Advanced, "advanced", false, "Mark the parameter as rarely needed")
	completeFlag(cmd, "type", packages.ParameterTypes...)
	return edits(e, cmd, func(draft *packages.Draft, args []string) ([]string, error) {
		if p.Type != "" && !slices.Contains(packages.ParameterTypes, p.Type) {
			return nil, fmt.Errorf("--type must be one of %v", packages.ParameterTypes)
		}
		p.Name = args[0]
		if flags.Changed("default") {
			p.Default = defaultValue
		}
		if flags.Changed("required") {
			p.Required = required
		}
		return draft.AddParameter(p)
	})
}

func addPlan(e *env.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan NAME --task TASK...",
		Short:   "Add a plan to operator.yaml, with a step for each task",
		Example: e.Example(`$ package add plan backup --task freeze --task dump --task thaw --timeout 30m`),
		Args:    cobra.ExactArgs(1),
	}
	plan, phase := kudo.Plan{Strategy: kudo.Serial}, kudo.Phase{Name: "main"}
	flags := cmd.Flags()
	tasks := flags.StringSlice("task", nil, "Task to run; may be repeated")
	flags.StringVar((*string)(&phase.Strategy), "strategy", string(kudo.Serial), "Order of the steps: serial or parallel")
	flags.StringVar((*string)(&plan.Timeout), "timeout", "", "Fail a run that takes longer than this, such as 30m")
	flags.StringVar(&plan.OnFailure, "on-failure", "", "Plan to run when this one fails")
	completeFlag(cmd, "strategy", kudo.Serial, kudo.Parallel)
	cobra.CheckErr(cmd.MarkFlagRequired("task"))
	return edits(e, cmd, func(draft *packages.Draft, args []string) ([]string, error) {
		if phase.Strategy != kudo.Serial && phase.Strategy != kudo.Parallel {
			return nil, fmt.Errorf("--strategy must be %s or %s", kudo.Serial, kudo.Parallel)
		}
		for _, task := range *tasks {
			phase.Steps = append(phase.Steps, kudo.Step{Name: task, Tasks: []string{task}})
		}
		plan.Phases = []kudo.Phase{phase}
		return draft.AddPlan(args[0], plan)
	})
}
