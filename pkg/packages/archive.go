package packages

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// maxTarBytes bounds the whole tar stream. Headers that belong to no file pass
// the collector unseen, and could otherwise unpack without end.
const maxTarBytes = MaxUnpackedBytes + MaxFiles*4096

// unpack reads a .tgz. If all its files are in one folder, they are returned without it.
func unpack(r io.Reader) (files, error) {
	packed := &limitedReader{r: r, left: MaxArchiveBytes, err: errArchiveTooLarge}
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return nil, fmt.Errorf("not a .tgz archive: %w", err)
	}
	stream := bufio.NewReader(&limitedReader{r: unzipped, left: maxTarBytes, err: errUnpackedTooLarge})
	collected := newCollector()
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("reading the archive: %w", err)
		}
		if err := collected.addEntry(header, entries); err != nil {
			return nil, err
		}
	}
	// The checksum comes after the last entry.
	if _, err := io.Copy(io.Discard, stream); err != nil && !errors.Is(err, gzip.ErrHeader) {
		return nil, fmt.Errorf("reading the archive: %w", err)
	}
	return unwrap(collected.files), nil
}

func (c *collector) addEntry(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader { // git archive writes one.
		return c.reserve(header.Name, 0)
	}
	// Archives made on Windows may separate with backslashes.
	name := strings.ReplaceAll(header.Name, `\`, "/")
	if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") || strings.Index(name, ":") == 1 {
		return fmt.Errorf("archive entry %q has an unsafe path that leads outside the package", header.Name)
	}
	name = path.Clean(name)
	_, repeated := c.files[name]
	switch kind := header.Typeflag; {
	case kind == tar.TypeSymlink || kind == tar.TypeLink:
		return fmt.Errorf("archive entry %q is a link, which is unsafe; an archive may hold only files and folders", header.Name)
	case kind != tar.TypeReg && kind != tar.TypeDir:
		return fmt.Errorf("archive entry %q is not a regular file or a folder", header.Name)
	case kind == tar.TypeDir || isLitter(name):
		return c.reserve(name, header.Size)
	case repeated:
		return fmt.Errorf("archive entry %q appears twice", header.Name)
	}
	return c.add(name, header.Size, content)
}

func unwrap(all files) files {
	for name := range all {
		if dir, _, nested := strings.Cut(name, "/"); nested {
			if inner := all.under(dir); len(inner) == len(all) && inner[OperatorFile] != nil {
				return inner
			}
		}
		break
	}
	return all
}

// pack writes a .tgz that depends only on the files' paths and content.
func pack(all files) ([]byte, error) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(all[name])), ModTime: time.Unix(0, 0)}
		if err := entries.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("archiving %q: %w", name, err)
		}
		if _, err := entries.Write(all[name]); err != nil {
			return nil, fmt.Errorf("archiving %q: %w", name, err)
		}
	}
	if err := errors.Join(entries.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	if archive.Len() > MaxArchiveBytes {
		return nil, errArchiveTooLarge
	}
	return archive.Bytes(), nil
}

var (
	errArchiveTooLarge  = fmt.Errorf("the archive is larger than the limit of %d MiB", MaxArchiveBytes>>20)
	errUnpackedTooLarge = fmt.Errorf("the archive unpacks to more than the limit of %d MiB", MaxUnpackedBytes>>20)
)

// limitedReader fails with err past its limit, where io.LimitReader would pass for a cut-off file.
type limitedReader struct {
	r    io.Reader
	left int64
	err  error
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, l.err
	}
	return n, err
}
