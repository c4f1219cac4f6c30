package packages

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"planwright.dev/planwright/pkg/packages/repo"
)

// IsURL reports whether a reference to a package is a URL.
func IsURL(ref string) bool {
	return strings.Contains(ref, "://")
}

// IsPath reports whether a reference to a package is a folder or a file.
// A bare word is a name, even if there is such a folder.
func IsPath(ref string) bool {
	return !IsURL(ref) && (isRelative(ref) || strings.Contains(filepath.ToSlash(ref), "/") ||
		strings.HasSuffix(ref, ".tgz") || strings.HasSuffix(ref, ".tar.gz"))
}

// FindLocal is a Finder that follows paths, and skips URLs and names.
func FindLocal(_ context.Context, want Request, from *Package) (*Package, error) {
	ref := want.Package
	switch {
	case !IsPath(ref):
		return nil, ErrSkip
	case from == nil, from.dir != "" && !isRelative(ref):
		return Load(ref)
	case from.dir != "":
		return Load(filepath.Join(from.dir, ref))
	}
	name := archivePath(from.prefix, ref)
	origin := strings.TrimSuffix(from.Origin, "!"+from.prefix) + "!" + name
	if nested, isFile := from.archive[name]; isFile {
		return LoadArchive(bytes.NewReader(nested), origin)
	}
	if len(from.archive.under(name)) == 0 {
		return nil, fmt.Errorf("%s does not hold %q, and cannot refer to files outside itself; `package create` bundles such dependencies", from.Origin, ref)
	}
	return loadFrom(from.archive, name, origin)
}

// Locator finds packages wherever a reference may point.
type Locator struct {
	// Client downloads archives and indexes.
	Client *repo.Client
	// Repository picks the repository that names are looked up in, or nil for none.
	// It is not called for a path or a URL.
	Repository func() (*repo.Repository, error)
	// Examples, if set, holds a folder for each package that is used when the repository lacks the name.
	Examples fs.FS
	// Warn is told of an archive whose digest the repository does not give.
	Warn func(message string)
}

// Find is a Finder.
func (l *Locator) Find(ctx context.Context, want Request, from *Package) (*Package, error) {
	switch {
	case IsPath(want.Package):
		return FindLocal(ctx, want, from)
	case IsURL(want.Package):
		address, fragment, pinned := strings.Cut(want.Package, "#")
		digest, ok := strings.CutPrefix(fragment, "sha256=")
		if pinned && (!ok || digest == "") {
			// Passing over it would leave unchecked a download that the user meant to pin.
			return nil, errors.New("a package's URL with a # must end in #sha256=DIGEST")
		}
		return l.download(ctx, address, digest)
	}
	repository, err := l.Repository()
	if err != nil {
		return nil, err
	}
	missing := fmt.Errorf("package %q %w: no repository is in use, and no example has that name", want.Package, repo.ErrNotFound)
	if repository != nil {
		// Only a name that the repository lacks may mean an example. If it is
		// down, or lacks the version, an example would be a different package.
		p, err := l.fromRepository(ctx, repository, want)
		if !errors.Is(err, repo.ErrNotFound) {
			return p, err
		}
		missing = err
	}
	return l.example(want, missing)
}

func (l *Locator) example(want Request, missing error) (*Package, error) {
	if l.Examples == nil {
		return nil, missing
	}
	folder, err := fs.Sub(l.Examples, want.Package)
	if err != nil {
		return nil, missing
	}
	if _, err := fs.Stat(folder, OperatorFile); err != nil {
		return nil, missing
	}
	p, err := LoadFS(folder, "example "+want.Package)
	if err != nil {
		return nil, err
	}
	return p, p.Satisfies(want)
}

func (l *Locator) fromRepository(ctx context.Context, repository *repo.Repository, want Request) (*Package, error) {
	index, err := l.Client.Index(ctx, repository)
	if err != nil {
		return nil, err
	}
	entry, err := index.Find(want.Package, want.AppVersion, want.OperatorVersion)
	if err != nil {
		return nil, fmt.Errorf("repository %q: %w", repository.Name, err)
	}
	if len(entry.URLs) == 0 {
		return nil, fmt.Errorf("repository %q lists no URL for %s", repository.Name, entry)
	}
	if entry.Digest == "" && l.Warn != nil {
		l.Warn(fmt.Sprintf("repository %q gives no digest for %s, so the download is not verified", repository.Name, entry))
	}
	var failures []error
	for _, address := range entry.URLs {
		p, err := l.download(ctx, repository.Locate(address), entry.Digest)
		if err == nil && (p.Operator.Name != entry.Name || p.Version.Spec.Version != entry.OperatorVersion) {
			err = fmt.Errorf("%s holds %s, but the index lists it as %s; rebuild the index with `repo index`", p.Origin, p.Version.Name, entry)
		}
		if err == nil {
			return p, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (l *Locator) download(ctx context.Context, address, digest string) (*Package, error) {
	archive, err := l.Client.Download(ctx, address, digest, MaxArchiveBytes)
	if err != nil {
		return nil, err
	}
	return LoadArchive(bytes.NewReader(archive), repo.Redact(address))
}

// Satisfies returns an error unless the package has the versions that were asked for.
func (p *Package) Satisfies(want Request) error {
	if entry := p.Entry(); !entry.Matches(want.AppVersion, want.OperatorVersion) {
		asked := repo.Entry{Name: entry.Name, AppVersion: want.AppVersion, OperatorVersion: want.OperatorVersion}
		return fmt.Errorf("%s is %s, not %s", p.Origin, entry, asked)
	}
	return nil
}

// Entry describes the package as an index does, without URLs or a digest.
func (p *Package) Entry() repo.Entry {
	return repo.Entry{
		Name:            p.Operator.Name,
		OperatorVersion: p.Version.Spec.Version,
		AppVersion:      p.Version.Spec.AppVersion,
		Description:     p.Operator.Spec.Description,
		Maintainers:     p.Operator.Spec.Maintainers,
	}
}

// IndexExamples lists the packages in the top-level folders of a file system.
func IndexExamples(examples fs.FS) (*repo.Index, error) {
	manifests, err := fs.Glob(examples, "*/"+OperatorFile)
	if err != nil {
		return nil, err
	}
	index := repo.NewIndex()
	for _, manifest := range manifests {
		name, _, _ := strings.Cut(manifest, "/")
		p, err := (&Locator{Examples: examples}).example(Request{Package: name}, repo.ErrNotFound)
		if err != nil {
			return nil, err
		}
		index.Add(p.Entry())
	}
	return index, nil
}
