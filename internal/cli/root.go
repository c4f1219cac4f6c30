// Package cli assembles the kubectl plugin from the packages that hold its verbs.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/version"
)

// Arguments returns the command line after the program's name. kubectl completes a plugin's
// arguments by running kubectl_complete-PLUGIN, so a link of that name asks for completions.
func Arguments(commandLine []string) []string {
	if strings.HasPrefix(filepath.Base(commandLine[0]), "kubectl_complete-") {
		return append([]string{cobra.ShellCompRequestCmd}, commandLine[1:]...)
	}
	return commandLine[1:]
}

// Run runs one command line, prints its error if it has one, and returns the exit code.
func Run(ctx context.Context, e *env.Env, args []string) int {
	root := NewRoot(e)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	exit := &env.ExitError{Code: 1, Err: err}
	errors.As(err, &exit)
	if exit.Err != nil {
		fmt.Fprintln(e.ErrOut, "Error:", output.Lines(exit.Err.Error()))
		if advice := cluster.Advice(e, exit.Err); advice != "" {
			fmt.Fprintln(e.ErrOut, advice)
		}
	}
	return exit.Code
}

// NewRoot returns the command that holds all others.
func NewRoot(e *env.Env) *cobra.Command {
	root := &cobra.Command{
		Use:           strings.ReplaceAll(e.Name, " ", "-"),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: e.Name},
		Short:         "Install applications and run their plans",
		Version:       version.Get().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		Example: e.Example(`
			# Install a package and watch its deploy plan
			$ install hello --instance demo --wait

			# See what it owns
			$ tree --instance demo`),
	}
	root.SetIn(e.In)
	root.SetOut(e.Out)
	root.SetErr(e.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})

	e.AddFlags(root.PersistentFlags())
	logging := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(logging)
	verbosity := logging.Lookup("v")
	verbosity.Usage = "Log level: 6 shows each request, and 8 its body"
	root.PersistentFlags().AddGoFlag(verbosity)

	for _, commands := range verbs {
		root.AddCommand(commands(e)...)
	}
	return root
}
