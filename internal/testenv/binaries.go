package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/must"
)

// BinVariable names the environment variable that points at a folder with the built programs.
// Without it, each is built on first use, with -race if the test was.
const BinVariable = "PLANWRIGHT_BIN"

var (
	controllerBinary = sync.OnceValues(func() (string, error) { return build("controller") })
	cliBinary        = sync.OnceValues(func() (string, error) { return build("kubectl-planwright") })
)

// CLIBinary returns the path of kubectl-planwright.
func CLIBinary(t testing.TB) string {
	t.Helper()
	path, err := cliBinary()
	must.Succeed(t, err)
	return path
}

// Root returns the path of a file in the checkout.
func Root(t testing.TB, elements ...string) string {
	t.Helper()
	root, err := localcluster.Root()
	must.Succeed(t, err)
	return filepath.Join(root, filepath.Join(elements...))
}

// Shared returns the path of a file among KUDO's test cases and packages, which live outside the checkout:
// in $SHARED, or else in ../shared.
func Shared(t testing.TB, elements ...string) string {
	t.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("SHARED"), Root(t, "..", "shared")), filepath.Join(elements...))
	_, err := os.Stat(path)
	must.Succeed(t, err)
	return path
}

func build(name string) (string, error) {
	if dir := os.Getenv(BinVariable); dir != "" {
		return filepath.Join(dir, name), nil
	}
	root, err := localcluster.Root()
	if err != nil {
		return "", err
	}
	dir, race := filepath.Join(root, "bin", "test"), "-race=false"
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, race = filepath.Join(root, "bin", "race"), "-race"
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return path, localcluster.WithLock(path+".lock", func() error {
		if output, err := exec.Command("go", "-C", root, "build", race, "-o", path, "./cmd/"+name).CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", name, err, output)
		}
		return nil
	})
}
