package packages

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Limits on a package, whether it is a folder or an archive.
const (
	// MaxArchiveBytes is the size of the largest archive.
	MaxArchiveBytes = 32 << 20
	// MaxUnpackedBytes is what a package's files may add up to.
	MaxUnpackedBytes = 64 << 20
	// MaxFiles is how many files a package may have.
	MaxFiles = 10_000
	// MaxManifestBytes is the size of the largest operator.yaml or params.yaml.
	MaxManifestBytes = 2 << 20
)

// files maps clean, slash-separated paths to content.
type files map[string][]byte

// under returns the files below a folder, by their paths from there.
func (f files) under(dir string) files {
	if dir == "" {
		return f
	}
	below := files{}
	for name, content := range f {
		if rest, ok := strings.CutPrefix(name, dir+"/"); ok {
			below[rest] = content
		}
	}
	return below
}

// collector gathers files until they pass a limit.
type collector struct {
	files   files
	entries int
	bytes   int64
}

func newCollector() *collector {
	return &collector{files: files{}}
}

// reserve counts a file before it is read.
func (c *collector) reserve(name string, size int64) error {
	if c.entries++; c.entries > MaxFiles {
		return fmt.Errorf("the package has more than the limit of %d files", MaxFiles)
	}
	if size > MaxUnpackedBytes-c.bytes {
		return fmt.Errorf("at %q, the package's files add up to more than the limit of %d MiB", name, MaxUnpackedBytes>>20)
	}
	c.bytes += size
	return nil
}

func (c *collector) add(name string, size int64, r io.Reader) error {
	if err := c.reserve(name, size); err != nil {
		return err
	}
	content := make([]byte, size)
	if _, err := io.ReadFull(r, content); err != nil {
		return fmt.Errorf("reading %q: %w", name, err)
	}
	c.files[name] = content
	return nil
}

// addFile copies the file at from to the path to.
func (c *collector) addFile(fsys fs.FS, from, to string) error {
	// Opening a named pipe would block, so look first.
	info, err := fs.Stat(fsys, from)
	if err != nil {
		if _, linkErr := fs.ReadLink(fsys, from); linkErr == nil {
			return fmt.Errorf("%q is a link to something that is not in the package; put the file itself there", from)
		}
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%q is not a regular file", from)
	}
	file, err := fsys.Open(from)
	if err != nil {
		return err
	}
	return errors.Join(c.add(to, info.Size(), file), file.Close())
}

// addTree copies the files of fsys that wanted accepts to the same paths under
// prefix. It does not look inside a folder that wanted turns down.
func (c *collector) addTree(fsys fs.FS, prefix string, wanted func(name string) bool) error {
	return fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case isLitter(name) || !wanted(name):
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		case entry.IsDir():
			return nil
		}
		return c.addFile(fsys, name, path.Join(prefix, name))
	})
}

// addDir is addTree for a folder on disk.
func (c *collector) addDir(dir, prefix string, wanted func(name string) bool) error {
	// A root keeps a link in someone else's package from reading this user's files.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(c.addTree(root.FS(), prefix, wanted), root.Close())
}

// isLitter matches what editors, version control and desktops leave in a folder.
func isLitter(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if strings.HasPrefix(part, ".") || strings.HasSuffix(part, "~") || part == "__MACOSX" {
			return true
		}
	}
	return false
}
