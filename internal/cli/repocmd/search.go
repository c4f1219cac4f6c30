package repocmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/cli/source"
)

func searchCommand(e *env.Env) *cobra.Command {
	var (
		repoName    string
		allVersions bool
		format      output.Format
	)
	cmd := &cobra.Command{
		Use:   "search [TEXT]",
		Short: "Find packages by name, in the repository in use and among the built-in examples",
		Example: e.Example(`
			# Every package that installs by name
			$ search

			# Every version of the packages whose name contains "sql"
			$ search sql --repo team --all-versions`),
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			found, err := source.Search(cmd.Context(), e, repoName, strings.Join(args, ""), allVersions)
			switch {
			case err != nil:
				return err
			case format.Structured():
				return format.Write(e.Out, found)
			case len(found) == 0:
				fmt.Fprintln(e.ErrOut, "No packages found.")
				return nil
			}
			rows := [][]string{{"NAME", "OPERATOR VERSION", "APP VERSION", "REPOSITORY", "DESCRIPTION"}}
			for _, p := range found {
				rows = append(rows, []string{p.Name, p.OperatorVersion, cmp.Or(p.AppVersion, "<none>"), p.Repository, strings.TrimSpace(p.Description)})
			}
			return output.Table(e.Out, rows)
		},
	}
	cmd.Flags().StringVar(&repoName, "repo", "", `Repository to search, or "examples" for the built-in ones (default: the one in use)`)
	cmd.Flags().BoolVarP(&allVersions, "all-versions", "a", false, "List every version, not only the newest")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("repo", source.CompleteRepository(e, source.Examples)))
	format.AddTo(cmd)
	return cmd
}
