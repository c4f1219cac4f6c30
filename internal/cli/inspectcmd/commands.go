// Package inspectcmd holds the verbs that only read: get, tree, diagnostics and version.
package inspectcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/version"
)

// Commands returns the verbs.
func Commands(e *env.Env) []*cobra.Command {
	return []*cobra.Command{
		getCommand(e), treeCommand(e), versionCommand(e),
		env.Group("diagnostics", "Gather what is needed to look into a fault", collectCommand(e)),
	}
}

func versionCommand(e *env.Env) *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print this program's version",
		Example:           e.Example(`$ version -o json`),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			info := version.Get()
			if format.Structured() {
				return format.Write(e.Out, map[string]version.Info{"client": info})
			}
			_, err := fmt.Fprintf(e.Out, "Planwright %s (%s, %s)\n", info.Version, info.GoVersion, info.Platform)
			return err
		},
	}
	format.AddTo(cmd)
	return cmd
}
