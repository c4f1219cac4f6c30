package pkgcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/pkg/packages"
)

func newCommand(e *env.Env) *cobra.Command {
	var (
		dir       string
		overwrite bool
	)
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Start a package that is ready to install",
		Example: e.Example(`
			# Start a package in ./operator
			$ package new shop

			# Start it in a folder of your choice
			$ package new shop --dir shop`),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			written, err := packages.Scaffold(dir, args[0], overwrite)
			reportWritten(e, written)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%w; choose another --dir, or pass --overwrite", err)
			}
			if err != nil {
				return err
			}
			if !packages.IsPath(dir) {
				dir = "." + string(filepath.Separator) + dir
			}
			fmt.Fprintf(e.Out, "Extend it with `%[1]s package add`, and try it with `%[1]s install %s`.\n", e.Name, dir)
			return nil
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "operator", "Folder to write the package in")
	cmd.Flags().BoolVarP(&overwrite, "overwrite", "w", false, "Replace files that exist")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	return cmd
}
