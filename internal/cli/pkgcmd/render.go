package pkgcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/cli/source"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/packages"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/render"
)

type renderOptions struct {
	from           source.Flags
	parameters     source.Parameters
	format         output.Format
	instance, plan string
	debug          bool
}

func renderCommand(e *env.Env) *cobra.Command {
	var o renderOptions
	cmd := &cobra.Command{
		Use:   "render [PACKAGE]",
		Short: "Print the objects that a plan would apply, without a cluster",
		Long: `Print the objects that a plan would apply, in order, without a cluster. What the plan would delete
is named in comments. Secrets are printed as they are, and ` + "`once`" + ` gives new values each time.
Owner marks and the dependencies hash are missing, since they are added when an object is applied.

` + source.Help,
		Example: e.Example(`
			$ render hello -p replicas=3

			# Another plan, for a given Instance
			$ render ./operator --plan backup --instance shop --namespace prod`),
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := reference(&o.from, args)
			if err != nil {
				return err
			}
			p, err := o.from.Name(cmd.Context(), e, ref)
			if err != nil {
				return err
			}
			return o.run(e, p)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.plan, "plan", kudo.DeployPlan, "Plan to render")
	flags.StringVar(&o.instance, "instance", "", "Name of the Instance (default: NAME-instance)")
	flags.BoolVar(&o.debug, "debug", false, "If a template's output is not valid, print it with line numbers")
	o.from.AddTo(flags)
	o.parameters.AddTo(flags)
	o.format.AddTo(cmd)
	o.from.Complete(e, cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("plan", o.from.CompleteFrom(e, cobra.ShellCompDirectiveDefault, planNames)))
	return cmd
}

func planNames(p *packages.Package) []string {
	return slices.Sorted(maps.Keys(p.Version.Spec.Plans))
}

func (o *renderOptions) run(e *env.Env, p *packages.Package) error {
	if faults := packages.Errors(packages.Preflight(p)); len(faults) > 0 {
		return &packages.InvalidError{Origin: p.Origin, Findings: faults}
	}
	if !p.Version.Spec.HasPlan(o.plan) {
		return fmt.Errorf("package %s has no plan %q; its plans are: %s", p.Operator.Name, o.plan, strings.Join(planNames(p), ", "))
	}
	in, err := o.input(e, p)
	if err != nil {
		return err
	}
	rendered, err := render.Compile(p.Version).Plan(o.plan, in)
	if err != nil {
		if document, ok := errors.AsType[*render.DocumentError](err); ok && o.debug {
			printNumbered(e.ErrOut, document.Output, document.Line)
		}
		return &packages.InvalidError{Origin: p.Origin, Findings: []packages.Finding{p.Explain(err)}}
	}
	return o.print(e, entriesOf(rendered, in.Namespace))
}

func (o *renderOptions) input(e *env.Env, p *packages.Package) (render.Input, error) {
	spec := &p.Version.Spec
	namespace, err := e.Namespace()
	if err != nil {
		return render.Input{}, err
	}
	values, err := o.parameters.ValuesFor(e, spec)
	if err != nil {
		return render.Input{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if spec.Parameter(name) == nil {
			e.Warnf("package %s has no parameter %q; see `%s package list parameters`", p.Operator.Name, name, e.Name)
		}
	}
	in := render.Input{Name: cmp.Or(o.instance, p.Operator.Name+"-instance"), Namespace: namespace, Parameters: values}
	return in, plan.CheckParameters(spec, values, nil)
}

// entry is an object, and where in the plan it is.
type entry struct {
	render.Object
	place   string
	deleted bool
}

func entriesOf(rendered *render.Plan, namespace string) []entry {
	var entries []entry
	for _, phase := range rendered.Phases {
		for _, step := range phase.Steps {
			for _, task := range step.Tasks {
				place := fmt.Sprintf("step %s, task %s", kudo.StepPath(phase.Name, step.Name), task.Name)
				for _, object := range task.Objects {
					settleNamespace(&unstructured.Unstructured{Object: object.Manifest}, namespace)
					entries = append(entries, entry{Object: object, place: place, deleted: task.Action == render.ActionDelete})
				}
			}
		}
	}
	return entries
}

// settleNamespace corrects a namespace that applying would ignore. It adds no
// other, since only a cluster knows which kinds have one.
func settleNamespace(object *unstructured.Unstructured, namespace string) {
	if target := object.GetAnnotations()[kudo.TargetNamespaceAnnotation]; target != "" || object.GetNamespace() != "" {
		object.SetNamespace(cmp.Or(target, namespace))
	}
}

func (o *renderOptions) print(e *env.Env, entries []entry) error {
	applied := []map[string]any{}
	for _, entry := range entries {
		for _, warning := range entry.Warnings {
			e.Warnf("%s: %s", entry.Template, warning)
		}
		if !entry.deleted {
			applied = append(applied, entry.Manifest)
		}
	}
	if o.format == output.JSON {
		return o.format.Write(e.Out, map[string]any{"apiVersion": "v1", "kind": "List", "items": applied})
	}
	o.format = output.YAML
	for _, entry := range entries {
		if entry.Template != "" {
			entry.place += ", template " + entry.Template
		}
		fmt.Fprintf(e.Out, "---\n# %s\n", escaped(entry.place))
		if object := (&unstructured.Unstructured{Object: entry.Manifest}); entry.deleted {
			fmt.Fprintf(e.Out, "# deletes %s\n", escaped(object.GetKind()+" "+object.GetName()))
		} else if err := o.format.Write(e.Out, entry.Manifest); err != nil {
			return err
		}
	}
	return nil
}

// escaped keeps a line break in a name from ending a comment.
func escaped(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

func printNumbered(out io.Writer, text string, marked int) {
	for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
		mark := " "
		if i+1 == marked {
			mark = ">"
		}
		fmt.Fprintf(out, "%s%4d  %s\n", mark, i+1, output.Line(line))
	}
}
