// Package repocmd holds the verbs for package repositories: repo and search.
package repocmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/cli/source"
	"planwright.dev/planwright/pkg/packages/repo"
)

// Commands returns the repo and search verbs.
func Commands(e *env.Env) []*cobra.Command {
	return []*cobra.Command{
		env.Group("repo", "Use and publish package repositories", addCommand(e), removeCommand(e), listCommand(e), contextCommand(e), indexCommand(e)),
		searchCommand(e),
	}
}

// change edits the user's list of repositories, and saves it if that succeeds.
func change(e *env.Env, edit func(*repo.Config) error) (*repo.Config, error) {
	config, err := repo.LoadConfig(e.Home())
	if err != nil {
		return nil, err
	}
	if err := edit(config); err != nil {
		return nil, err
	}
	return config, config.Save(e.Home())
}

func addCommand(e *env.Env) *cobra.Command {
	var skipCheck bool
	cmd := &cobra.Command{
		Use:               "add NAME URL",
		Short:             "Add a repository; the first one is put to use",
		Example:           e.Example(`$ repo add team https://packages.example.com/stable`),
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			repository := repo.Repository{Name: args[0], URL: args[1]}
			config, err := change(e, func(config *repo.Config) error {
				if err := config.Add(repository); err != nil || skipCheck {
					return err
				}
				if _, err := source.NewClient().Index(cmd.Context(), &repository); err != nil {
					return fmt.Errorf("%w; check the URL, or pass --skip-check to add it anyway", err)
				}
				return nil
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(e.Out, "%q has been added to your repositories\n", repository.Name)
			if config.Context != repository.Name {
				fmt.Fprintf(e.Out, "%q stays in use; switch with `%s repo context %s`\n", config.Context, e.Name, repository.Name)
			}
			return nil
		},
	}
	cmd.Flags().BoolVarP(&skipCheck, "skip-check", "f", false, "Do not check that the URL serves an index")
	return cmd
}

func removeCommand(e *env.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Aliases:           []string{"rm"},
		Short:             "Remove a repository",
		Example:           e.Example(`$ repo remove team`),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: source.CompleteRepository(e),
		RunE: func(_ *cobra.Command, args []string) error {
			if _, err := change(e, func(config *repo.Config) error { return config.Remove(args[0]) }); err != nil {
				return err
			}
			fmt.Fprintf(e.Out, "%q has been removed from your repositories\n", args[0])
			return nil
		},
	}
}

func contextCommand(e *env.Env) *cobra.Command {
	return &cobra.Command{
		Use:               "context NAME",
		Short:             "Choose the repository that names are looked up in",
		Example:           e.Example(`$ repo context team`),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: source.CompleteRepository(e),
		RunE: func(_ *cobra.Command, args []string) error {
			if _, err := change(e, func(config *repo.Config) error { return config.Use(args[0]) }); err != nil {
				return err
			}
			fmt.Fprintf(e.Out, "%q is now in use\n", args[0])
			return nil
		},
	}
}

func listCommand(e *env.Env) *cobra.Command {
	var format output.Format
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List your repositories; a star marks the one in use",
		Example:           e.Example(`$ repo list`),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			config, err := repo.LoadConfig(e.Home())
			if err != nil {
				return err
			}
			rows := [][]string{{"NAME", "URL"}}
			for i := range config.Repositories {
				repository := &config.Repositories[i]
				repository.URL = repo.Redact(repository.URL)
				name := repository.Name
				if name == config.Context {
					name = "*" + name
				}
				rows = append(rows, []string{name, repository.URL})
			}
			switch {
			case format.Structured():
				return format.Write(e.Out, config)
			case len(config.Repositories) == 0:
				fmt.Fprintf(e.ErrOut, "No repositories found. Add one with `%s repo add NAME URL`.\n", e.Name)
				return nil
			}
			return output.Table(e.Out, rows)
		},
	}
	format.AddTo(cmd)
	return cmd
}
