package pkgcmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/cli/source"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/packages"
	"planwright.dev/planwright/pkg/render"
)

// lists completes a verb that shows one part of a package: pick selects the
// part, and show prints it unless -o asks for data.
func lists[T any](e *env.Env, cmd *cobra.Command, pick func(*kudo.OperatorVersionSpec) T, show func(T, *kudo.OperatorVersionSpec) error) *cobra.Command {
	var (
		from   source.Flags
		format output.Format
	)
	from.AddTo(cmd.Flags())
	from.Complete(e, cmd)
	format.AddTo(cmd)
	cmd.Long = cmd.Short + ".\n\n" + source.Help
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := load(cmd, e, &from, args)
		if err != nil {
			return err
		}
		part := pick(&p.Version.Spec)
		if format.Structured() {
			return format.Write(e.Out, part)
		}
		return show(part, &p.Version.Spec)
	}
	return cmd
}

func load(cmd *cobra.Command, e *env.Env, from *source.Flags, args []string) (*packages.Package, error) {
	ref, err := reference(from, args)
	if err != nil {
		return nil, err
	}
	return from.Load(cmd.Context(), e, ref)
}

func listParameters(e *env.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "parameters [PACKAGE]",
		Aliases: []string{"params"},
		Short:   "List a package's parameters",
		Example: e.Example(`
			$ package list parameters hello --descriptions

			# The values that an install must give
			$ package list parameters ./operator --required`),
	}
	descriptions := cmd.Flags().BoolP("descriptions", "d", false, "Show descriptions too")
	required := cmd.Flags().BoolP("required", "r", false, "Show only required parameters that have no default")
	names := cmd.Flags().Bool("names", false, "Show only names, one on each line")
	cmd.MarkFlagsMutuallyExclusive("descriptions", "names")
	return lists(e, cmd, func(spec *kudo.OperatorVersionSpec) []kudo.Parameter {
		picked := slices.DeleteFunc(append([]kudo.Parameter{}, spec.Parameters...), func(p kudo.Parameter) bool {
			return *required && (!p.IsRequired() || p.Default != nil)
		})
		slices.SortStableFunc(picked, func(a, b kudo.Parameter) int { return cmp.Compare(a.Name, b.Name) })
		return picked
	}, func(picked []kudo.Parameter, _ *kudo.OperatorVersionSpec) error {
		switch {
		case len(picked) == 0 && *required:
			fmt.Fprintln(e.ErrOut, "No required parameters without a default found.")
		case len(picked) == 0:
			fmt.Fprintln(e.ErrOut, "No parameters found.")
		case *names:
			for _, p := range picked {
				fmt.Fprintln(e.Out, output.Line(p.Name))
			}
		default:
			return output.Table(e.Out, parameterRows(picked, *descriptions))
		}
		return nil
	})
}

func parameterRows(parameters []kudo.Parameter, descriptions bool) [][]string {
	rows := [][]string{{"NAME", "TYPE", "DEFAULT", "REQUIRED", "IMMUTABLE", "DESCRIPTION"}}
	for _, p := range parameters {
		rows = append(rows, []string{
			p.Name,
			string(cmp.Or(p.Type, kudo.StringType)),
			shorten(cmp.Or(strings.TrimSpace(ptr.Deref(p.Default, "<none>")), `""`)),
			strconv.FormatBool(p.IsRequired()),
			strconv.FormatBool(p.IsImmutable()),
			strings.TrimSpace(p.Description),
		})
	}
	if !descriptions {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	return rows
}

// shorten keeps one long default from pushing every other column off the screen.
func shorten(text string) string {
	const width = 50
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return text
}

func listTasks(e *env.Env) *cobra.Command {
	return lists(e, &cobra.Command{
		Use:     "tasks [PACKAGE]",
		Short:   "List a package's tasks",
		Example: e.Example(`$ package list tasks hello`),
	}, func(spec *kudo.OperatorVersionSpec) []kudo.Task {
		return append([]kudo.Task{}, spec.Tasks...)
	}, func(tasks []kudo.Task, _ *kudo.OperatorVersionSpec) error {
		rows := [][]string{{"NAME", "KIND", "RESOURCES"}}
		for _, task := range tasks {
			rows = append(rows, []string{task.Name, string(task.Kind), cmp.Or(strings.Join(inputsOf(&task), ", "), "<none>")})
		}
		return output.Table(e.Out, rows)
	})
}

// inputsOf names what a task works from.
func inputsOf(task *kudo.Task) []string {
	var inputs []string
	for _, input := range [][2]string{{"parameter", task.Spec.Parameter}, {"package", task.Spec.Package}, {"profile", task.Spec.Profile}} {
		if input[1] != "" {
			inputs = append(inputs, input[0]+" "+input[1])
		}
	}
	return append(inputs, render.TemplatesOf(task)...)
}

func listPlans(e *env.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plans [PACKAGE]",
		Short:   "Show a package's plans as trees of phases, steps and tasks",
		Example: e.Example(`$ package list plans hello --with-tasks`),
	}
	withTasks := cmd.Flags().BoolP("with-tasks", "t", false, "Show each task's kind and resources too")
	return lists(e, cmd, func(spec *kudo.OperatorVersionSpec) map[string]kudo.Plan {
		return spec.Plans
	}, func(plans map[string]kudo.Plan, spec *kudo.OperatorVersionSpec) error {
		for _, name := range slices.Sorted(maps.Keys(plans)) {
			planTree(spec, name, *withTasks).print(e.Out, "", "")
		}
		return nil
	})
}
