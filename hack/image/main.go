// Command image builds and moves container images without a daemon.
//
//	image build [flags] ENTRYPOINT...   pack a folder as a one-layer image archive
//	image push ARCHIVE NAME             push an archive, with the credentials of `docker login`
//	image serve ADDRESS                 run an in-memory registry, for tests
package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) > 0 && args[0] == "build":
		return build(args[1:])
	case len(args) == 3 && args[0] == "push":
		return push(args[1], args[2])
	case len(args) == 2 && args[0] == "serve":
		server := &http.Server{Addr: args[1], Handler: registry.New(), ReadHeaderTimeout: time.Minute}
		return server.ListenAndServe()
	}
	return errors.New("usage: image build [flags] ENTRYPOINT... | push ARCHIVE NAME | serve ADDRESS")
}

func push(archive, target string) error {
	// Without strict validation, a name that lacks a registry would go to Docker Hub.
	tag, err := name.NewTag(target, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%q is not of the form registry/name:tag: %w", target, err)
	}
	image, err := tarball.ImageFromPath(archive, nil)
	if err != nil {
		return err
	}
	if err := remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("Pushed %s@%s\n", target, digest)
	return nil
}
