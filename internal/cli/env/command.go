package env

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// Example formats the examples of a command's help. It indents each line, and
// replaces a leading "$" with the name that the user calls the CLI by.
func (e *Env) Example(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if arguments, isCommand := strings.CutPrefix(line, "$ "); isCommand {
			line = e.Name + " " + arguments
		}
		if line != "" {
			line = "  " + line
		}
		lines[i] = line
	}
	return strings.Join(lines, "\n")
}

// Group returns a command that only holds others. Unlike cobra's default, it
// fails when the verb after it is misspelt.
func Group(name, short string, verbs ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:                        name,
		Short:                      short,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
				return fmt.Errorf("unknown command %q for %q; did you mean %q?", args[0], cmd.CommandPath(), similar[0])
			}
			return fmt.Errorf("unknown command %q; see '%s --help'", args[0], cmd.CommandPath())
		},
	}
	group.AddCommand(verbs...)
	return group
}
