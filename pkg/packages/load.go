package packages

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Load reads the package in a folder or a .tgz file.
func Load(name string) (*Package, error) {
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("package %s: no such folder or file", name)
	}
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		draft, err := Open(name)
		if err != nil {
			return nil, err
		}
		return draft.Package, nil
	}
	if filepath.Base(name) == OperatorFile {
		return nil, fmt.Errorf("package %s: name the folder that holds %s, not the file", name, OperatorFile)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return LoadArchive(file, name)
}

// LoadFS reads the package at the root of a file system. origin names it in messages.
func LoadFS(fsys fs.FS, origin string) (*Package, error) {
	collected := newCollector()
	if err := collected.addTree(fsys, "", isPackageFile); err != nil {
		return nil, fmt.Errorf("package %s: %w", origin, err)
	}
	return parse(collected.files, origin)
}

func isPackageFile(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return name == OperatorFile || name == ParamsFile || top == TemplatesDir
}

// LoadArchive reads the package in a .tgz. origin names it in messages.
func LoadArchive(r io.Reader, origin string) (*Package, error) {
	archive, err := unpack(r)
	if err != nil {
		return nil, fmt.Errorf("package %s: %w", origin, err)
	}
	return loadFrom(archive, "", origin)
}

func loadFrom(archive files, prefix, origin string) (*Package, error) {
	p, err := parse(archive.under(prefix), origin)
	if err != nil {
		return nil, err
	}
	p.archive, p.prefix = archive, prefix
	return p, nil
}

// archivePath is where a reference from the package at prefix leads. As in KUDO,
// ".." stops at the archive's root: "../child" from there is the folder "child".
func archivePath(prefix, ref string) string {
	if !isRelative(ref) {
		prefix = ""
	}
	return strings.TrimPrefix(path.Join("/", prefix, ref), "/")
}

// isRelative reports whether a reference starts from the package that makes it.
func isRelative(ref string) bool {
	first, _, _ := strings.Cut(ref, "/")
	return first == "." || first == ".."
}
