package node

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"planwright.dev/planwright/internal/localcluster"
)

const (
	// registryAddress mirrors every registry, for containerd.
	registryAddress = "127.0.0.1:5000"
	pauseImage      = "registry.test/pause:1"
	defaultPath     = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// Idle is a shell command that waits until the container is told to stop.
const Idle = `trap exit TERM; sleep infinity & wait`

// Image is a container image made of a static BusyBox and what the fields add.
type Image struct {
	// Root is a folder with the image's other files, and is changed. Modes are kept, but root owns everything.
	Root string
	// Scripts maps paths to shell scripts, which replace what is there.
	Scripts map[string]string
	// User, Env, Entrypoint and Cmd are as in a Dockerfile.
	User                 string
	Env, Entrypoint, Cmd []string
}

// AddImage builds an image and lets pods pull it under each name, such as "nginx:1.7.9" or "quay.io/org/app".
func (n *Node) AddImage(ctx context.Context, image Image, names ...string) error {
	dir, err := os.MkdirTemp(n.scratch, "image-")
	if err != nil {
		return err
	}
	if image.Root == "" {
		image.Root = filepath.Join(dir, "root")
	}
	if err := image.populate(ctx); err != nil {
		return err
	}
	archive := filepath.Join(dir, "image.tar")
	args := []string{"build", "-name=test", "-root=" + image.Root, "-output=" + archive, "-user=" + image.User}
	for _, variable := range append([]string{defaultPath}, image.Env...) {
		args = append(args, "-env="+variable)
	}
	for _, argument := range image.Cmd {
		args = append(args, "-cmd="+argument)
	}
	if err := run(ctx, n.imageTool, append(args, image.Entrypoint...)...); err != nil {
		return err
	}
	return n.AddArchive(ctx, archive, names...)
}

// AddArchive lets pods pull an image archive under each name.
func (n *Node) AddArchive(ctx context.Context, archive string, names ...string) error {
	for _, name := range names {
		if err := run(ctx, n.imageTool, "push", archive, mirrored(name)); err != nil {
			return err
		}
	}
	return nil
}

// mirrored returns the name under which containerd asks the mirror for an image.
func mirrored(name string) string {
	switch host, rest, found := strings.Cut(name, "/"); {
	case !found:
		name = "library/" + name
	case strings.ContainsAny(host, ".:") || host == "localhost":
		name = rest
	}
	if !strings.Contains(name, ":") {
		name += ":latest"
	}
	return registryAddress + "/" + name
}

func (image Image) populate(ctx context.Context) error {
	busybox, err := os.ReadFile("/bin/busybox")
	if err != nil {
		return err
	}
	applets, err := exec.CommandContext(ctx, "/bin/busybox", "--list").Output()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(image.Root, 0o755); err != nil {
		return err
	}
	// Root keeps an absolute link in the image from leading to this machine's files.
	root, err := os.OpenRoot(image.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	write := func(file string, content []byte) error {
		return errors.Join(root.MkdirAll(path.Dir(file), 0o755), root.RemoveAll(file), root.WriteFile(file, content, 0o755))
	}
	err = errors.Join(write("bin/busybox", busybox), root.MkdirAll("tmp", 0o755), root.Chmod("tmp", os.ModeSticky|0o777))
	for applet := range strings.FieldsSeq(string(applets)) {
		if linkErr := root.Symlink("busybox", "bin/"+applet); !errors.Is(linkErr, os.ErrExist) {
			err = errors.Join(err, linkErr)
		}
	}
	for file, script := range image.Scripts {
		err = errors.Join(err, write(strings.TrimPrefix(file, "/"), []byte("#!/bin/ash\n"+script+"\n")))
	}
	return err
}

func (n *Node) startRegistry(ctx context.Context) error {
	registry, err := localcluster.StartProcess(n.log("registry"), n.imageTool, "serve", registryAddress)
	if err != nil {
		return err
	}
	err = registry.Await(ctx, func(context.Context) error {
		connection, err := net.Dial("tcp", registryAddress)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	if err != nil {
		return err
	}
	return n.AddImage(ctx, Image{Cmd: []string{"sh", "-c", Idle}}, pauseImage)
}
