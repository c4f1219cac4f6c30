package packages

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"planwright.dev/planwright/pkg/packages/repo"
)

// Archive packs the package in a folder into a .tgz. Dependencies that it refers to
// by a path outside the folder are bundled, so that the archive installs anywhere.
func Archive(ctx context.Context, dir string) ([]byte, error) {
	b := bundler{collector: newCollector(), sources: map[string]string{}}
	if err := b.add(filepath.Clean(dir), ""); err != nil {
		return nil, err
	}
	archive, err := pack(b.files)
	if err != nil {
		return nil, err
	}
	// Reading it back finds any path that bundling could not keep working.
	p, err := LoadArchive(bytes.NewReader(archive), "the archive of "+dir)
	if err != nil {
		return nil, err
	}
	if _, err := Resolve(ctx, p, FindLocal); err != nil {
		return nil, err
	}
	return archive, nil
}

// bundler puts each package where a reference to it will lead inside the archive.
type bundler struct {
	*collector
	// sources maps a package's path in the archive to its path on disk.
	sources map[string]string
}

func (b *bundler) add(source, prefix string) error {
	if earlier, placed := b.sources[prefix]; placed && earlier == source {
		return nil
	}
	p, err := Load(source)
	if err != nil {
		return err
	}
	if err := b.copy(p, prefix); err != nil {
		return fmt.Errorf("package %s: %w", source, err)
	}
	b.sources[prefix] = source
	for _, task := range p.Version.Spec.Tasks {
		if ref := task.Spec.Package; p.dir != "" && isRelative(ref) {
			if err := b.add(filepath.Join(source, ref), archivePath(prefix, ref)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bundler) copy(p *Package, prefix string) error {
	if _, isFile := b.files[prefix]; isFile || len(b.files.under(prefix)) > 0 {
		if b.cameAlong(p.Origin, prefix) {
			return nil
		}
		return fmt.Errorf("it belongs at %q in the archive, where there are other files; rename one of the two folders", "/"+prefix)
	}
	if p.dir == "" {
		return b.addFile(os.DirFS(filepath.Dir(p.Origin)), filepath.Base(p.Origin), prefix)
	}
	return b.addDir(p.dir, prefix, func(name string) bool {
		// An earlier archive of this package would make each new one differ, and grow.
		version, own := strings.CutPrefix(path.Base(name), p.Operator.Name+"-")
		return !own || !strings.HasSuffix(version, ".tgz") || !strings.ContainsAny(version[:1], "0123456789")
	})
}

// cameAlong reports whether source was copied to prefix as part of a folder above it.
func (b *bundler) cameAlong(source, prefix string) bool {
	for outerPrefix, outer := range b.sources {
		if rest, inside := strings.CutPrefix("/"+prefix, path.Join("/", outerPrefix)); inside && filepath.Join(outer, rest) == source {
			return true
		}
	}
	return false
}

// IndexArchives lists the .tgz files in a folder. locate turns a file's escaped name into its URL.
func IndexArchives(dir string, locate func(name string) string) (*repo.Index, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	index := repo.NewIndex()
	for _, file := range entries {
		if !strings.HasSuffix(file.Name(), ".tgz") || isLitter(file.Name()) {
			continue
		}
		entry, err := describeArchive(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		entry.URLs = []string{locate(url.PathEscape(file.Name()))}
		if listed := index.Add(entry); listed.Digest != entry.Digest {
			return nil, fmt.Errorf("%s and %s both hold %s; remove one of the two", path.Base(repo.Redact(listed.URLs[0])), file.Name(), entry)
		}
	}
	return index, nil
}

func describeArchive(name string) (repo.Entry, error) {
	// Loading comes first, since it stops at the size limit.
	p, err := Load(name)
	if err != nil {
		return repo.Entry{}, err
	}
	if faults := Errors(Preflight(p)); len(faults) > 0 {
		return repo.Entry{}, &InvalidError{Origin: name, Findings: faults}
	}
	archive, err := os.ReadFile(name)
	entry := p.Entry()
	entry.Digest = repo.Digest(archive)
	return entry, err
}
