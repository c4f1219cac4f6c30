package inspectcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const fieldsShown = 3

func treeCommand(e *env.Env) *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:   "tree",
		Short: "Show what an Instance owns, with each object's health and drift",
		Long: "Show every object that an Instance and its child Instances own, in the order they were applied.\n" +
			"Health and drift are judged now, whatever the Instance's drift policy. Drift needs the right to read its Secrets.",
		Example: e.Example(`
			$ tree --instance db

			# Also say which objects are one-shot, and which outlive the Instance
			$ tree --instance db -o wide`),
	}
	format.AddTo(cmd, output.Wide)
	return cluster.OnInstance(e, cmd, func(ctx context.Context, s *cluster.Session, instance *kudo.Instance) error {
		root := survey(ctx, s, instance)
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, n := range root.all() {
			if n.recordErr != nil {
				s.Env.Warnf("the drift of instance %s is unknown: %v", n.Name, n.recordErr)
			}
		}
		if format.Structured() {
			return format.Write(e.Out, root)
		}
		return output.Table(e.Out, treeRows(root, format == output.Wide, time.Now()))
	})
}

func treeRows(root *node, wide bool, now time.Time) [][]string {
	rows := [][]string{{"OBJECT", "HEALTH", "DRIFT", "LIFECYCLE", "AGE", "MESSAGE"}}
	var add func(n *node, branch, indent string)
	add = func(n *node, branch, indent string) {
		name := n.Kind + "/" + n.Name
		if n.Namespace != root.Namespace && n.Namespace != "" {
			name += " (in " + n.Namespace + ")"
		}
		lifecycle := n.lifecycle()
		if n == root {
			lifecycle = "-"
		}
		rows = append(rows, []string{branch + name, string(n.Health), cmp.Or(string(n.Drift), "-"), lifecycle, n.age(now), n.remark(wide)})
		for i, object := range n.Objects {
			branch, indent := output.Branches(indent, i == len(n.Objects)-1)
			add(object, branch, indent)
		}
	}
	add(root, "", "")
	if !wide {
		for i, row := range rows {
			rows[i] = append(row[:3], row[5])
		}
	}
	return rows
}

func (n *node) lifecycle() string {
	lifecycle := "one-shot"
	if n.Maintained {
		lifecycle = "maintained"
	}
	if n.Keep {
		lifecycle += ",keep"
	}
	return lifecycle
}

func (n *node) age(now time.Time) string {
	switch {
	case n.instance != nil:
		return duration.HumanDuration(now.Sub(n.instance.CreationTimestamp.Time))
	case n.live != nil:
		return duration.HumanDuration(now.Sub(n.live.GetCreationTimestamp().Time))
	}
	return "-"
}

// remark is the health's message and what has drifted.
func (n *node) remark(allFields bool) string {
	fields := n.DriftedFields
	if len(fields) == 0 {
		return n.Message
	}
	text := strings.Join(fields, ", ")
	if len(fields) > fieldsShown && !allFields {
		text = fmt.Sprintf("%s and %d more", strings.Join(fields[:fieldsShown], ", "), len(fields)-fieldsShown)
	}
	text += " changed"
	if len(n.DriftedBy) > 0 {
		text += " by " + strings.Join(n.DriftedBy, ", ")
	}
	return strings.TrimPrefix(n.Message+"; "+text, "; ")
}
