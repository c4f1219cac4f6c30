package replicationcmd

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

func statusCommand(e *env.Env) *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show each source's connection, and the Instances that are held back",
		Example: e.Example(`
			$ replication status
			$ replication status hub -o yaml`),
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			list, err := listSources(cmd.Context(), e, args)
			switch {
			case err != nil:
				return err
			case format.Structured() && len(args) == 1:
				return format.Write(e.Out, &list.Items[0])
			case format.Structured():
				return format.Write(e.Out, list)
			case len(list.Items) == 0:
				fmt.Fprintf(e.ErrOut, "This cluster has no ReplicationSource; make one with '%s replication add'.\n", e.Name)
				return nil
			}
			return printStatus(e.Out, list.Items)
		},
	}
	format.AddTo(cmd)
	return cmd
}

// listSources returns all sources, or the one that names holds.
func listSources(ctx context.Context, e *env.Env, names []string) (*planwright.ReplicationSourceList, error) {
	here, err := cluster.Connect(ctx, e)
	if err != nil {
		return nil, err
	}
	sources, list := here.Kudo.PlanwrightV1alpha1().ReplicationSources(), &planwright.ReplicationSourceList{}
	if len(names) == 1 {
		source, err := sources.Get(ctx, names[0], metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, *source)
	} else if list, err = sources.List(ctx, metav1.ListOptions{}); err != nil {
		return nil, err
	}
	list.SetGroupVersionKind(planwright.SchemeGroupVersion.WithKind("ReplicationSourceList"))
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(planwright.SchemeGroupVersion.WithKind("ReplicationSource"))
		list.Items[i].ManagedFields = nil
	}
	return list, nil
}

func printStatus(out io.Writer, sources []planwright.ReplicationSource) error {
	summary := [][]string{{"NAME", "CONNECTED", "SELECTED", "SYNCED", "LAG", "MESSAGE"}}
	held := [][]string{{"SOURCE", "HELD BACK", "REASON", "MESSAGE"}}
	for i := range sources {
		source, status := &sources[i], &sources[i].Status
		connected, message := metav1.ConditionUnknown, "the controller has not seen this spec yet"
		if c := meta.FindStatusCondition(status.Conditions, planwright.ConditionConnected); c != nil && c.ObservedGeneration == source.Generation {
			connected, message = c.Status, c.Message
		}
		summary = append(summary, []string{source.Name, string(connected), fmt.Sprint(status.Selected), fmt.Sprint(status.Synced), cmp.Or(status.Lag, "-"), message})
		for _, instance := range status.HeldBack {
			held = append(held, []string{source.Name, instance.Namespace + "/" + instance.Name, instance.Reason, instance.Message})
		}
	}
	if err := output.Table(out, summary); err != nil || len(held) == 1 {
		return err
	}
	fmt.Fprintln(out)
	return output.Table(out, held)
}
