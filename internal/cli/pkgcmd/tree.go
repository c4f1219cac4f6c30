package pkgcmd

import (
	"fmt"
	"io"

	"planwright.dev/planwright/internal/cli/output"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

type node struct {
	label    string
	children []*node
}

func (n *node) add(format string, args ...any) *node {
	child := &node{label: fmt.Sprintf(format, args...)}
	n.children = append(n.children, child)
	return child
}

func (n *node) print(out io.Writer, own, indent string) {
	fmt.Fprintln(out, own+output.Line(n.label))
	for i, child := range n.children {
		own, indent := output.Branches(indent, i == len(n.children)-1)
		child.print(out, own, indent)
	}
}

func planTree(spec *kudo.OperatorVersionSpec, name string, withTasks bool) *node {
	plan := spec.Plans[name]
	root := &node{label: fmt.Sprintf("%s (%s)", name, ordering(plan.Strategy))}
	for _, phase := range plan.Phases {
		phaseNode := root.add("[phase] %s (%s)", phase.Name, ordering(phase.Strategy))
		for _, step := range phase.Steps {
			stepNode := phaseNode.add("[step] %s", step.Name)
			if step.Approval {
				stepNode.label += " (needs approval)"
			}
			for _, name := range step.Tasks {
				task := spec.Task(name)
				if task == nil || !withTasks {
					stepNode.add("%s", name)
					continue
				}
				taskNode := stepNode.add("[%s] %s", task.Kind, name)
				for _, input := range inputsOf(task) {
					taskNode.add("%s", input)
				}
			}
		}
	}
	return root
}

func ordering(strategy kudo.Ordering) kudo.Ordering {
	if strategy == kudo.Serial {
		return kudo.Serial
	}
	return kudo.Parallel
}
