package userdata

import (
	"fmt"
	"strings"
	"text/template/parse"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

// checkRequired names the values that the templates need and do not have. A profile
// declares none, so a value counts as needed when no machine can do without it and
// the templates use it without ever testing for it.
func checkRequired(config planwright.ProfileConfig, v *Values) error {
	essentials := []struct{ field, value string }{
		{"KubeVersion", v.KubeVersion}, {"ServerURL", v.ServerURL}, {"Token", v.Token}, {"CACertHash", v.CACertHash},
		{"KubernetesCACert", v.KubernetesCACert}, {"SecretName", v.SecretName},
		{"BootstrapKubeconfigSecretName", v.BootstrapKubeconfigSecretName},
	}
	var uses *fieldUses
	var missing []string
	texts := sources(config)
	for _, essential := range essentials {
		if essential.value != "" || !mentions(texts, essential.field) {
			continue
		}
		if uses == nil {
			uses = findUses(texts)
		}
		if uses.used[essential.field] && !uses.tested[essential.field] {
			missing = append(missing, keyOf(essential.field))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the values must set %s", strings.Join(missing, ", "))
	}
	return nil
}

// mentions spares the usual case, in which nothing is missing, a second parse.
func mentions(texts map[string]string, field string) bool {
	for _, text := range texts {
		if strings.Contains(text, "."+field) || field == "ServerURL" && strings.Contains(text, ".APIEndpoint") {
			return true
		}
	}
	return false
}

// fieldUses records which fields of Values some templates name.
type fieldUses struct {
	used map[string]bool
	// tested fields are all of an if's or with's condition, or meet "default".
	tested map[string]bool
}

func findUses(texts map[string]string) *fieldUses {
	uses := &fieldUses{used: map[string]bool{}, tested: map[string]bool{}}
	for name, text := range texts {
		tree := parse.New(name)
		tree.Mode = parse.SkipFuncCheck
		if _, err := tree.Parse(text, "", "", map[string]*parse.Tree{}); err == nil {
			uses.walk(tree.Root, false)
		}
	}
	uses.used["ServerURL"] = uses.used["ServerURL"] || uses.used["APIEndpoint"]
	return uses
}

func (u *fieldUses) walk(node parse.Node, testing bool) {
	switch node := node.(type) {
	case *parse.ListNode:
		for _, child := range node.Nodes {
			u.walk(child, false)
		}
	case *parse.ActionNode:
		u.walk(node.Pipe, false)
	case *parse.IfNode:
		u.walkBranch(&node.BranchNode)
	case *parse.WithNode:
		u.walkBranch(&node.BranchNode)
	case *parse.RangeNode:
		u.walkBranch(&node.BranchNode)
	case *parse.PipeNode:
		u.walkPipe(node, testing)
	case *parse.FieldNode:
		u.note(node.Ident[0], testing)
	case *parse.VariableNode:
		if len(node.Ident) > 1 && node.Ident[0] == "$" {
			u.note(node.Ident[1], testing)
		}
	}
}

func (u *fieldUses) walkBranch(branch *parse.BranchNode) {
	u.walk(branch.Pipe, true)
	u.walk(branch.List, false)
	if branch.ElseList != nil {
		u.walk(branch.ElseList, false)
	}
}

func (u *fieldUses) walkPipe(pipe *parse.PipeNode, testing bool) {
	for _, command := range pipe.Cmds {
		if function, ok := command.Args[0].(*parse.IdentifierNode); ok {
			if function.Ident == "default" {
				testing = true
				break
			}
			// semverCompare "<1.29" .KubeVersion needs the value, although it is a condition.
			testing = testing && (function.Ident == "and" || function.Ident == "or" || function.Ident == "not")
		}
	}
	for _, command := range pipe.Cmds {
		for _, argument := range command.Args {
			u.walk(argument, testing)
		}
	}
}

func (u *fieldUses) note(field string, testing bool) {
	u.used[field] = true
	u.tested[field] = u.tested[field] || testing
}
