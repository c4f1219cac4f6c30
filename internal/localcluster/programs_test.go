package localcluster

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const released = "the real kube-apiserver"

// serveRelease serves Kubernetes 1.30.2 with the checksum of `released`, and hides every program on PATH.
func serveRelease(t *testing.T, content string) (_ installer, downloads *atomic.Int32) {
	t.Setenv("PATH", t.TempDir())
	downloads = &atomic.Int32{}
	program := fmt.Sprintf("/v1.30.2/bin/%s/%s/kube-apiserver", runtime.GOOS, runtime.GOARCH)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/stable-1.30.txt":
			fmt.Fprintln(w, "v1.30.2")
		case program + ".sha256":
			fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(released)))
		case program:
			downloads.Add(1)
			fmt.Fprint(w, content)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return installer{root: t.TempDir(), releaseURL: server.URL}, downloads
}

func TestConcurrentInstallsDownloadOnce(t *testing.T) {
	for _, version := range []string{"1.30", "1.30.2"} {
		t.Run(version, func(t *testing.T) {
			i, downloads := serveRelease(t, released)
			i.version = version
			var callers sync.WaitGroup
			for range 8 {
				callers.Go(func() {
					path, err := i.program(t.Context(), "kube-apiserver")
					if content, _ := os.ReadFile(path); err != nil || string(content) != released {
						t.Errorf("installed %q, error %v", content, err)
					}
				})
			}
			callers.Wait()
			if got := downloads.Load(); got != 1 {
				t.Errorf("downloaded %d times, want once", got)
			}
		})
	}
}

func TestFailedInstallLeavesNoProgram(t *testing.T) {
	for name, test := range map[string]struct{ version, content, want string }{
		"corrupt download": {"1.30.2", "something else", "but the release lists"},
		"unknown version":  {"1.99.0", released, "404"},
		"not a version":    {"../latest", released, "give a version such as"},
	} {
		t.Run(name, func(t *testing.T) {
			i, _ := serveRelease(t, test.content)
			i.version = test.version
			if _, err := i.program(t.Context(), "kube-apiserver"); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("error %v, want one with %q", err, test.want)
			}
			if left, _ := filepath.Glob(filepath.Join(i.root, ".cache/programs/*/*/kube-apiserver")); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		})
	}
}

func TestPathWinsUnlessAVersionIsNamed(t *testing.T) {
	i, _ := serveRelease(t, released)
	onPath := filepath.Join(os.Getenv("PATH"), "kube-apiserver")
	if err := os.WriteFile(onPath, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	if path, err := i.program(t.Context(), "kube-apiserver"); err != nil || path != onPath {
		t.Errorf("found %q, error %v; want %q", path, err, onPath)
	}
	i.version = "1.30"
	if path, err := i.program(t.Context(), "kube-apiserver"); err != nil || !strings.HasPrefix(path, i.root) {
		t.Errorf("found %q, error %v; want a program in the cache", path, err)
	}
}
