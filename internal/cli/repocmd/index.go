package repocmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/atomicfile"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/cli/source"
	"planwright.dev/planwright/pkg/packages"
	"planwright.dev/planwright/pkg/packages/repo"
)

type indexOptions struct {
	url, urlRepo     string
	merge, mergeRepo string
	overwrite        bool
}

func indexCommand(e *env.Env) *cobra.Command {
	var o indexOptions
	cmd := &cobra.Command{
		Use:   "index DIR",
		Short: "Write the index.yaml that makes a folder of archives a repository",
		Long: `Write the index.yaml that makes a folder of archives a repository. Any web server can serve it.

Without --url, the index refers to the archives by relative URLs, which work wherever the folder is
served. KUDO's own client needs absolute ones. In a merge, the folder's archives win.`,
		Example: e.Example(`
			$ repo index dist

			# Publish new versions beside those that the repository already has
			$ repo index dist --url-repo team --merge-repo team --overwrite`),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), e, args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.url, "url", "", "URL at which the folder will be served")
	flags.StringVar(&o.urlRepo, "url-repo", "", "Repository whose URL that is")
	flags.StringVar(&o.merge, "merge", "", "URL or path of an index whose entries to keep")
	flags.StringVar(&o.mergeRepo, "merge-repo", "", "Repository whose entries to keep")
	flags.BoolVarP(&o.overwrite, "overwrite", "w", false, "Replace the folder's index.yaml")
	cmd.MarkFlagsMutuallyExclusive("url", "url-repo")
	cmd.MarkFlagsMutuallyExclusive("merge", "merge-repo")
	for _, flag := range []string{"url-repo", "merge-repo"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, source.CompleteRepository(e)))
	}
	return cmd
}

func (o *indexOptions) run(ctx context.Context, e *env.Env, dir string) error {
	target := filepath.Join(dir, repo.IndexFile)
	if _, err := os.Lstat(target); err == nil && !o.overwrite {
		return fmt.Errorf("%s already exists; pass --overwrite to replace it", target)
	}
	locate, err := o.locator(e)
	if err != nil {
		return err
	}
	index, err := packages.IndexArchives(dir, locate)
	if err != nil {
		return err
	}
	if err := o.mergeInto(ctx, e, index); err != nil {
		return err
	}
	if len(index.Entries) == 0 {
		return fmt.Errorf("%s holds no .tgz archives; write some with `%s package create DIR --destination %s`", dir, e.Name, dir)
	}
	index.Generated = time.Now().UTC().Format(time.RFC3339)
	content, err := index.Marshal()
	if err != nil {
		return err
	}
	if err := atomicfile.Write(target, content, 0o644); err != nil {
		return err
	}
	fmt.Fprintf(e.Out, "index %s created.\n", target)
	return nil
}

// locator returns the function that gives an archive its URL.
func (o *indexOptions) locator(e *env.Env) (func(name string) string, error) {
	served, err := either(e, o.url, o.urlRepo)
	if err != nil || served == nil {
		return func(name string) string { return name }, err
	}
	if err := repo.CheckURL(served.URL); err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	return served.Public, nil
}

func (o *indexOptions) mergeInto(ctx context.Context, e *env.Env, index *repo.Index) error {
	other, err := either(e, o.merge, o.mergeRepo)
	if err != nil || other == nil {
		return err
	}
	remote := packages.IsURL(other.URL)
	var kept *repo.Index
	if remote {
		kept, err = source.NewClient().Index(ctx, other)
	} else {
		kept, err = readIndex(other.URL)
	}
	if err != nil {
		return fmt.Errorf("reading the index to merge: %w", err)
	}
	for _, versions := range kept.Entries {
		for _, entry := range versions {
			for i, address := range entry.URLs {
				if remote && !packages.IsURL(address) {
					entry.URLs[i] = other.Public(address)
				}
			}
			if listed := index.Add(entry); entry.Digest != "" && listed.Digest != entry.Digest {
				e.Warnf("the archive of %s replaces a different one of the same version", entry)
			}
		}
	}
	return nil
}

// either returns the repository that one of two flags gives, or nil if both are blank.
func either(e *env.Env, address, name string) (*repo.Repository, error) {
	switch {
	case address != "":
		return &repo.Repository{Name: repo.Redact(address), URL: address}, nil
	case name == "":
		return nil, nil
	}
	config, err := repo.LoadConfig(e.Home())
	if err != nil {
		return nil, err
	}
	return config.Get(name)
}

func readIndex(name string) (*repo.Index, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		name = filepath.Join(name, repo.IndexFile)
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	index, err := repo.ParseIndex(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return index, nil
}
