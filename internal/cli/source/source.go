// Package source holds the flags and lookups that all verbs which take a package share.
package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"planwright.dev/planwright/examples"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/version"
	"planwright.dev/planwright/pkg/packages"
	"planwright.dev/planwright/pkg/packages/repo"
)

// Examples is the value of --repo that means the packages built into the CLI.
const Examples = "examples"

// Help explains a verb's PACKAGE argument.
const Help = `PACKAGE is a folder or a .tgz file (./hello, hello-0.1.0.tgz), the URL of a .tgz, or a name.
A name is looked up in the repository in use, and then among the built-in examples.`

// Flags choose among the packages that a name may mean.
type Flags struct {
	Repo            string
	AppVersion      string
	OperatorVersion string
}

// AddTo registers --repo, --app-version and --operator-version.
func (f *Flags) AddTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.Repo, "repo", "", `Repository to look names up in, or "examples" for the built-in ones (default: the one in use)`)
	flags.StringVar(&f.AppVersion, "app-version", "", "Version of the application (default: the newest)")
	flags.StringVar(&f.OperatorVersion, "operator-version", "", "Version of the package (default: the newest)")
}

// Request asks for a package in the versions that the flags give.
func (f *Flags) Request(ref string) packages.Request {
	return packages.Request{Package: ref, AppVersion: f.AppVersion, OperatorVersion: f.OperatorVersion}
}

// Load finds a package, without its dependencies.
func (f *Flags) Load(ctx context.Context, e *env.Env, ref string) (*packages.Package, error) {
	return f.load(ctx, e, f.locator(e), ref)
}

// Resolve finds a package and all its dependencies.
func (f *Flags) Resolve(ctx context.Context, e *env.Env, ref string) (*packages.Resolved, error) {
	locator := f.locator(e)
	root, err := f.load(ctx, e, locator, ref)
	if err != nil {
		return nil, err
	}
	return packages.Resolve(ctx, root, locator.Find)
}

// Name finds a package, and looks up only those dependencies whose tasks do not
// already give the OperatorVersion's name. That is enough to render it.
func (f *Flags) Name(ctx context.Context, e *env.Env, ref string) (*packages.Package, error) {
	locator := f.locator(e)
	root, err := f.load(ctx, e, locator, ref)
	if err != nil {
		return nil, err
	}
	_, err = packages.Resolve(ctx, root, func(ctx context.Context, want packages.Request, from *packages.Package) (*packages.Package, error) {
		named := isName(want.Package) && want.OperatorVersion != ""
		if from != root || named && want.AppVersion != "" {
			return nil, packages.ErrSkip
		}
		child, err := locator.Find(ctx, want, from)
		if named && errors.Is(err, repo.ErrNotFound) {
			return nil, packages.ErrSkip
		}
		return child, err
	})
	return root, err
}

func (f *Flags) load(ctx context.Context, e *env.Env, locator *packages.Locator, ref string) (*packages.Package, error) {
	want := f.Request(ref)
	p, err := locator.Find(ctx, want, nil)
	shadowed := isName(ref) && IsPackageDir(ref)
	switch {
	case err != nil && shadowed:
		return nil, fmt.Errorf("%w; for the folder of that name, write ./%s", err, ref)
	case errors.Is(err, repo.ErrNotFound):
		return nil, fmt.Errorf("%w; `%s search` lists the packages there are", err, e.Name)
	case err != nil:
		return nil, err
	case shadowed:
		e.Warnf("using %s; for the folder of that name, write ./%s", p.Origin, ref)
	}
	return p, p.Satisfies(want)
}

func (f *Flags) locator(e *env.Env) *packages.Locator {
	locator := &packages.Locator{
		Client:     NewClient(),
		Repository: func() (*repo.Repository, error) { return Repository(e, f.Repo) },
		Warn:       func(message string) { e.Warnf("%s", message) },
	}
	if f.Repo == "" || f.Repo == Examples {
		locator.Examples = examples.FS
	}
	return locator
}

// Repository returns the repository that a value of --repo means, or nil for none.
func Repository(e *env.Env, name string) (*repo.Repository, error) {
	config, err := repo.LoadConfig(e.Home())
	if err != nil {
		return nil, err
	}
	repository, err := config.Get(name)
	if name == Examples {
		return repository, nil // The user's own repository of that name, if there is one.
	}
	return repository, err
}

// NewClient returns the client for repositories and URLs.
func NewClient() *repo.Client {
	return repo.NewClient(version.UserAgent("kubectl-planwright"))
}

// IsPackageDir reports whether a folder holds a package.
func IsPackageDir(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, packages.OperatorFile))
	return err == nil
}

func isName(ref string) bool {
	return !packages.IsPath(ref) && !packages.IsURL(ref)
}
