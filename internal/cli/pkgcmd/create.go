package pkgcmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/atomicfile"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/pkg/packages"
	"planwright.dev/planwright/pkg/packages/repo"
)

type createOptions struct {
	destination string
	overwrite   bool
	format      output.Format
}

func createCommand(e *env.Env) *cobra.Command {
	var o createOptions
	cmd := &cobra.Command{
		Use:   "create DIR",
		Short: "Verify a package and write it as a .tgz archive",
		Long: `Verify a package and write it as NAME-[APPVERSION_]OPERATORVERSION.tgz.

The same files always give the same archive. It holds every file in the folder apart from hidden
ones, and every dependency that the package names by a relative path.`,
		Example:           e.Example(`$ package create ./operator --destination dist`),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), e, args[0])
		},
	}
	cmd.Flags().StringVarP(&o.destination, "destination", "d", ".", "Folder to write the archive in")
	cmd.Flags().BoolVarP(&o.overwrite, "overwrite", "w", false, "Replace an archive of the same name")
	cobra.CheckErr(cmd.MarkFlagDirname("destination"))
	o.format.AddTo(cmd)
	return cmd
}

func (o *createOptions) run(ctx context.Context, e *env.Env, dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder; name the folder that holds %s", dir, packages.OperatorFile)
	}
	p, err := packages.Load(dir)
	result, err := verify(ctx, p, err, nil)
	if err != nil {
		return err
	}
	if !result.Valid {
		return result.print(e, o.format)
	}
	result.Archive = filepath.Join(o.destination, p.ArchiveName())
	if _, err := os.Lstat(result.Archive); err == nil && !o.overwrite {
		return fmt.Errorf("%s already exists; raise operatorVersion, or pass --overwrite", result.Archive)
	}
	archive, err := packages.Archive(ctx, dir)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(result.Archive, archive, 0o644); err != nil {
		return err
	}
	result.Digest = repo.Digest(archive)
	if err := result.print(e, o.format); err != nil || o.format.Structured() {
		return err
	}
	fmt.Fprintln(e.Out, "Package created:", result.Archive)
	return nil
}
