package inspectcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const allResources = "all"

var (
	resources = []string{"operators", "operatorversions", "instances"}
	choices   = strings.Join(resources, ", ") + " or " + allResources
)

type get struct {
	allNamespaces bool
	noHeaders     bool
	selector      string
	format        output.Format
}

func getCommand(e *env.Env) *cobra.Command {
	var o get
	cmd := &cobra.Command{
		Use:   "get (instances | operatorversions | operators | all) [NAME...]",
		Short: "List Instances and stored packages",
		Long: "List Instances and stored packages.\n" +
			"-o json prints an array, or the object itself if one is named. -o yaml prints a document for each object.",
		Example: e.Example(`
			$ get instances -A

			# With the reason why each is not Ready
			$ get instances -o wide

			$ get instance db -o yaml`),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return append(slices.Clone(resources), allResources), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), e, args) },
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the objects of every namespace")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "List only objects with these labels, such as kudo.dev/operator=kafka")
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Leave out the table's header")
	o.format.AddTo(cmd, output.Wide, output.Name)
	return cmd
}

func (o *get) run(ctx context.Context, e *env.Env, args []string) error {
	wanted, names, err := o.parse(args)
	if err != nil {
		return err
	}
	s, err := cluster.Connect(ctx, e)
	if err != nil {
		return err
	}
	namespace, where := s.Namespace, " in namespace "+s.Namespace
	if o.allNamespaces {
		namespace, where = "", ""
	}
	queries := make([][]cluster.Query, len(wanted))
	for i, resource := range wanted {
		for _, name := range names {
			queries[i] = append(queries[i], cluster.Query{Resource: resource, Namespace: namespace, Name: name, Selector: o.selector})
		}
	}
	if o.format.Structured() {
		return printObjects(ctx, s, slices.Concat(queries...), o.format)
	}
	found, err := o.printTables(ctx, s, queries)
	if err == nil && !found {
		fmt.Fprintf(e.ErrOut, "No %s found%s.\n", strings.Join(wanted, " or "), where)
	}
	return err
}

// parse returns the resources and the names to ask for. The blank name stands for a list.
func (o *get) parse(args []string) (wanted, names []string, err error) {
	if len(args) == 0 {
		return nil, nil, errors.New("say what to list: " + choices)
	}
	words, name, named := strings.Cut(args[0], "/")
	if wanted, err = parseResources(words); err != nil {
		return nil, nil, err
	}
	if named {
		names = []string{name}
	}
	for _, arg := range args[1:] {
		if named {
			var repeated bool
			if arg, repeated = strings.CutPrefix(arg, words+"/"); !repeated {
				return nil, nil, fmt.Errorf("%q must start with %s/ as the first argument does", arg, words)
			}
		}
		names = append(names, arg)
	}
	switch {
	case len(names) == 0:
		return wanted, []string{""}, nil
	case slices.Contains(names, ""):
		return nil, nil, errors.New("a name is empty")
	case len(wanted) > 1 || o.allNamespaces || o.selector != "":
		return nil, nil, errors.New("a name cannot be combined with several resources, --all-namespaces or --selector")
	}
	return wanted, names, nil
}

// parseResources reads a list with commas, in kubectl's spellings: instances, Instance, instance.kudo.dev.
func parseResources(words string) ([]string, error) {
	if strings.EqualFold(words, allResources) {
		return resources, nil
	}
	var wanted []string
	for word := range strings.SplitSeq(words, ",") {
		resource, _, _ := strings.Cut(strings.ToLower(word), "."+kudo.SchemeGroupVersion.Group)
		if resource = strings.TrimSuffix(resource, "s") + "s"; !slices.Contains(resources, resource) {
			return nil, fmt.Errorf("cannot list %q; choose %s", word, choices)
		}
		wanted = append(wanted, resource)
	}
	return wanted, nil
}

// printTables prints one table for each group of queries, and reports whether any had a row.
func (o *get) printTables(ctx context.Context, s *cluster.Session, groups [][]cluster.Query) (found bool, err error) {
	for _, queries := range groups {
		var table cluster.Table
		for _, query := range queries {
			part, err := s.Table(ctx, query)
			if err != nil {
				return found, err
			}
			table.Columns, table.Rows = part.Columns, append(table.Rows, part.Rows...)
		}
		if len(table.Rows) == 0 {
			continue
		}
		if found && o.format != output.Name {
			fmt.Fprintln(s.Env.Out)
		}
		found = true
		var prefix string
		if len(groups) > 1 || o.format == output.Name {
			prefix = strings.TrimSuffix(queries[0].Resource, "s") + "." + kudo.SchemeGroupVersion.Group + "/"
		}
		if err := output.Table(s.Env.Out, o.layOut(table, prefix)); err != nil {
			return found, err
		}
	}
	return found, nil
}

// layOut picks a table's columns. prefix goes before each name.
func (o *get) layOut(table cluster.Table, prefix string) [][]string {
	var rows [][]string
	if o.format == output.Name {
		for _, row := range table.Rows {
			rows = append(rows, []string{prefix + row.Name()})
		}
		return rows
	}
	add := func(namespace, name string, cell func(column int) string) {
		row := []string{namespace, name}
		for i, column := range table.Columns {
			if i > 0 && (column.Priority == 0 || o.format == output.Wide) {
				row = append(row, cmp.Or(cell(i), "-"))
			}
		}
		if !o.allNamespaces {
			row = row[1:]
		}
		rows = append(rows, row)
	}
	if !o.noHeaders {
		add("NAMESPACE", "NAME", func(i int) string { return strings.ToUpper(table.Columns[i].Name) })
	}
	for _, row := range table.Rows {
		add(row.Object.Metadata.Namespace, prefix+row.Name(), row.Cell)
	}
	return rows
}
