// Package pkgcmd holds the verbs that work on a package without a cluster: package and render.
package pkgcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/source"
	"planwright.dev/planwright/pkg/packages"
)

// Commands returns the package and render verbs.
func Commands(e *env.Env) []*cobra.Command {
	return []*cobra.Command{
		env.Group("package", "Write, check and archive packages",
			newCommand(e),
			env.Group("add", "Add to the package in a folder", addMaintainer(e), addParameter(e), addTask(e), addPlan(e)),
			env.Group("list", "List what a package declares", listParameters(e), listPlans(e), listTasks(e)),
			verifyCommand(e),
			createCommand(e)),
		renderCommand(e),
	}
}

// nearbyPackage finds the package that a verb means when it is given none: the
// working folder, or else the only package directly below it.
func nearbyPackage() (string, error) {
	if source.IsPackageDir(".") {
		return ".", nil
	}
	found, err := fs.Glob(os.DirFS("."), "*/"+packages.OperatorFile)
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", errors.New("there is no package in this folder or directly below it; name one, or start one with `package new`")
	case len(found) > 1:
		return "", fmt.Errorf("there are %d packages below this folder; name one of them, such as ./%s", len(found), path.Dir(found[0]))
	}
	return "./" + path.Dir(found[0]), nil
}

// reference returns the package that an author's verb is given. Here, unlike on
// install, a bare word that names a package's folder means that folder,
// unless a flag asks for a repository or a version.
func reference(from *source.Flags, args []string) (string, error) {
	switch {
	case len(args) == 0:
		return nearbyPackage()
	case *from == source.Flags{} && !packages.IsPath(args[0]) && source.IsPackageDir(args[0]):
		return "./" + args[0], nil
	}
	return args[0], nil
}

func completeFolder(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func completeFlag[T ~string](cmd *cobra.Command, flag string, choices ...T) {
	var names []cobra.Completion
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)))
}

func reportWritten(e *env.Env, written []string) {
	for _, name := range written {
		fmt.Fprintln(e.Out, "Wrote", name)
	}
}
