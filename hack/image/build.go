package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func build(args []string) error {
	config := &v1.ConfigFile{OS: "linux", RootFS: v1.RootFS{Type: "layers"}}
	flags := flag.NewFlagSet("image build", flag.ExitOnError)
	root := flags.String("root", "", "the `folder` that becomes the image's file system")
	output := flags.String("output", "", "the archive to write, in the format of docker save")
	tagName := flags.String("name", "", "the image's name in the archive")
	certificates := flags.Bool("ca-certificates", false, "add Mozilla's root certificates to the folder")
	flags.StringVar(&config.Architecture, "arch", runtime.GOARCH, "the image's architecture")
	flags.StringVar(&config.Config.User, "user", "", "the `uid:gid` to run as")
	flags.Func("env", "a `NAME=value` for the environment (repeatable)", func(variable string) error {
		config.Config.Env = append(config.Config.Env, variable)
		return nil
	})
	flags.Func("cmd", "a default `argument` (repeatable)", func(argument string) error {
		config.Config.Cmd = append(config.Config.Cmd, argument)
		return nil
	})
	_ = flags.Parse(args) // exits on an error
	config.Config.Entrypoint = flags.Args()
	if *root == "" || *output == "" || *tagName == "" {
		return errors.New("build needs -root, -output and -name")
	}
	tag, err := name.NewTag(*tagName)
	if err != nil {
		return err
	}
	if *certificates {
		if err := writeCertificates(filepath.Join(*root, "etc", "ssl", "certs")); err != nil {
			return err
		}
	}
	image, err := assemble(os.DirFS(*root), config)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(*output, tag, image)
}

func writeCertificates(dir string) error {
	var text []byte
	for root := range bundle.Roots() {
		// A PEM file cannot express a constraint, so a root that has one is left out.
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "ca-certificates.crt"), text, 0o644)
}

func assemble(root fs.FS, config *v1.ConfigFile) (v1.Image, error) {
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		return addFile(archive, root, path, entry)
	})
	if err := errors.Join(err, archive.Close()); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content.Bytes())), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, config)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// addFile leaves out owners and times, so that the same files give the same digest.
// Whatever the builder's umask, every user may read the file, and run it if its owner may.
func addFile(archive *tar.Writer, root fs.FS, path string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return err
	}
	header = &tar.Header{Name: path, Typeflag: header.Typeflag, Size: header.Size, Mode: header.Mode | 0o444}
	if header.Mode&0o100 != 0 {
		header.Mode |= 0o111
	}
	var content []byte
	switch header.Typeflag {
	case tar.TypeSymlink:
		header.Linkname, err = fs.ReadLink(root, path)
	case tar.TypeReg:
		content, err = fs.ReadFile(root, path)
	}
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
