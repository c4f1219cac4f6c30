package source

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/examples"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/pkg/packages"
	"planwright.dev/planwright/pkg/packages/repo"
)

// completionTimeout keeps a slow repository from freezing the user's shell.
const completionTimeout = 2 * time.Second

// Listed is a version of a package, and where it is.
type Listed struct {
	repo.Entry
	Repository string `json:"repository"`
}

// Search lists the packages that a name would find, given a value of --repo.
// If the repository fails, the examples are returned along with the error.
func Search(ctx context.Context, e *env.Env, repoName, text string, allVersions bool) ([]Listed, error) {
	found := []Listed{}
	index := repo.NewIndex()
	repository, failure := Repository(e, repoName)
	if repository != nil {
		if fetched, err := NewClient().Index(ctx, repository); err != nil {
			failure = err
		} else {
			index = fetched
		}
		for _, entry := range index.Search(text, allVersions) {
			found = append(found, Listed{Entry: entry, Repository: repository.Name})
		}
	}
	if repoName != "" && repoName != Examples {
		return found, failure
	}
	builtIn, err := packages.IndexExamples(examples.FS)
	if err != nil {
		return nil, err
	}
	for _, entry := range builtIn.Search(text, allVersions) {
		if len(index.Entries[entry.Name]) == 0 {
			found = append(found, Listed{Entry: entry, Repository: Examples})
		}
	}
	return found, failure
}

// Complete sets up shell completion for a verb whose argument is a package: for
// that argument, for --repo, and for -p if the verb has it. Call it after AddTo.
func (f *Flags) Complete(e *env.Env, cmd *cobra.Command) {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return f.completeName(cmd.Context(), e, typed), cobra.ShellCompDirectiveDefault
	}
	_ = cmd.RegisterFlagCompletionFunc("repo", CompleteRepository(e, Examples))
	_ = cmd.RegisterFlagCompletionFunc("parameter", f.CompleteFrom(e, cobra.ShellCompDirectiveNoSpace, func(p *packages.Package) (names []cobra.Completion) {
		for _, parameter := range p.Version.Spec.Parameters {
			names = append(names, cobra.CompletionWithDesc(parameter.Name+"=", parameter.Description))
		}
		return names
	}))
}

func (f *Flags) completeName(ctx context.Context, e *env.Env, typed string) []cobra.Completion {
	if !isName(typed) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	found, _ := Search(ctx, e, f.Repo, typed, false)
	var names []cobra.Completion
	for _, entry := range found {
		if strings.HasPrefix(entry.Name, typed) {
			names = append(names, cobra.CompletionWithDesc(entry.Name, entry.Description))
		}
	}
	return names
}

// CompleteFrom completes a flag from the package that the verb's argument names.
func (f *Flags) CompleteFrom(e *env.Env, directive cobra.ShellCompDirective, choices func(*packages.Package) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		p, err := f.Load(ctx, e, args[0])
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return choices(p), directive | cobra.ShellCompDirectiveNoFileComp
	}
}

// CompleteRepository completes the name of one of the user's repositories, or one of the others given.
func CompleteRepository(e *env.Env, others ...cobra.Completion) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var names []cobra.Completion
		if config, err := repo.LoadConfig(e.Home()); err == nil {
			for _, repository := range config.Repositories {
				names = append(names, repository.Name)
			}
		}
		return append(names, others...), cobra.ShellCompDirectiveNoFileComp
	}
}
