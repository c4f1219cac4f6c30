package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
)

// VersionVariable names the environment variable that picks a Kubernetes version, such as 1.30 or 1.30.2.
// When it is set, Kubernetes programs on PATH are ignored.
const VersionVariable = "KUBERNETES_VERSION"

const (
	defaultVersion = "1.34.3"
	// etcdVersion only names the cache folder: hack/etcd/go.mod pins the source.
	etcdVersion = "3.7.4"
	releaseURL  = "https://dl.k8s.io/release"
)

var versionPattern = regexp.MustCompile(`^1\.\d+(\.\d+)?$`)

// Root returns the checkout that contains the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "hack", "etcd", "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the local cluster needs a Planwright checkout: run this from inside one")
}

// Program returns the path of etcd, kubectl or a Kubernetes server program. It looks on PATH, then in the
// checkout's .cache folder, where it installs what is missing.
func Program(ctx context.Context, name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	i := installer{root: root, version: os.Getenv(VersionVariable), releaseURL: releaseURL}
	return i.program(ctx, name)
}

// PutKubectlOnPath makes this process and its children find the kubectl that Program returns.
func PutKubectlOnPath(ctx context.Context) error {
	kubectl, err := Program(ctx, "kubectl")
	if found, _ := exec.LookPath("kubectl"); err != nil || found == kubectl {
		return err
	}
	return os.Setenv("PATH", filepath.Dir(kubectl)+string(os.PathListSeparator)+os.Getenv("PATH"))
}

type installer struct {
	root       string
	version    string // empty for whatever is on PATH, else the default
	releaseURL string
}

func (i installer) program(ctx context.Context, name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil && (i.version == "" || name == "etcd") {
		return path, nil
	}
	version := cmp.Or(i.version, defaultVersion)
	if !versionPattern.MatchString(version) {
		return "", fmt.Errorf("%s is %q: give a version such as 1.30 or 1.30.2", VersionVariable, version)
	}
	folder := "kubernetes-" + version
	if name == "etcd" {
		folder = "etcd-" + etcdVersion
	}
	bin := filepath.Join(i.root, ".cache", "programs", folder, "bin")
	path := filepath.Join(bin, name)
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return "", err
	}
	err := WithLock(filepath.Dir(bin)+".lock", func() error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		fmt.Fprintf(os.Stderr, "Installing %s into %s\n", name, bin)
		return i.install(ctx, name, version, bin)
	})
	if err != nil {
		return "", fmt.Errorf("install %s (or put it on PATH): %w", name, err)
	}
	return path, nil
}

// install works in a scratch folder and then moves the programs into bin, so an interruption leaves none half written.
func (i installer) install(ctx context.Context, name, version, bin string) error {
	scratch, err := os.MkdirTemp(filepath.Dir(bin), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	from, names := scratch, []string{name}
	micromamba, missing := exec.LookPath("micromamba")
	switch {
	case name == "etcd":
		build := exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(scratch, name), "go.etcd.io/etcd/server/v3")
		build.Dir, build.Env = filepath.Join(i.root, "hack", "etcd"), append(os.Environ(), "CGO_ENABLED=0")
		err = RunCommand(build)
	case missing == nil:
		prefix := filepath.Join(scratch, "conda")
		from = filepath.Join(prefix, "bin")
		err = RunCommand(exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", "kubernetes-server="+version, "kubernetes-client="+version))
		names, _ = fs.Glob(os.DirFS(from), "kube*") // the pattern is valid
	default:
		err = download(ctx, i.releaseURL, version, name, filepath.Join(scratch, name))
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(from, name), filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	_, err = os.Stat(filepath.Join(bin, name))
	return err
}

// RunCommand runs a command to its end. An error quotes its output.
func RunCommand(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// WithLock calls do while no other process or goroutine holds the lock file at path.
func WithLock(path string, do func() error) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	return do()
}
