package packages

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"planwright.dev/planwright/internal/must"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/packages/repo"
)

func diamond() files {
	return files{}.nest("top", minimal("top", "1.0.0", "../left", "./right")).
		nest("left", minimal("left", "1.0.0", "../base.tgz")).
		nest("top/right", minimal("right", "1.0.0", "../../base.tgz")).
		with("base.tgz", string(must.Value(pack(minimal("base", "2.0.0").edit("tasks:", "appVersion: 5.7\ntasks:")))))
}

func TestResolveOrdersAndRewritesDependencies(t *testing.T) {
	dir := filepath.Join(diamond().onDisk(t), "top")
	archive := must.Value(LoadArchive(bytes.NewReader(must.Value(Archive(t.Context(), dir))), "top.tgz"))
	for _, root := range []*Package{must.Value(Load(dir)), archive} {
		resolved := must.Value(Resolve(t.Context(), root, FindLocal))
		var names []string
		for _, p := range resolved.Dependencies {
			names = append(names, p.Version.Name)
		}
		if diff := cmp.Diff([]string{"base-5.7-2.0.0", "left-1.0.0", "right-1.0.0"}, names); diff != "" {
			t.Fatalf("%s (-want +got):\n%s", root.Origin, diff)
		}
		want := kudo.KudoOperatorTaskSpec{Package: "base", AppVersion: "5.7", OperatorVersion: "2.0.0"}
		if got := resolved.Dependencies[2].Version.Spec.Task("child0").Spec.KudoOperatorTaskSpec; got != want {
			t.Errorf("%s: task = %+v, want %+v", root.Origin, got, want)
		}
	}
}

func TestResolveRefuses(t *testing.T) {
	for _, tc := range []struct {
		name string
		all  files
		want string
	}{
		{"itself", files{}.nest("a", minimal("a", "1", "../a")), `operator.yaml:13: error: task "child0": cyclic package dependency: a-1 -> a-1`},
		{"cycle further down", files{}.nest("a", minimal("a", "1", "../b")).nest("b", minimal("b", "1", "../c")).nest("c", minimal("c", "1", "../b")),
			"cyclic package dependency: b-1 -> c-1 -> b-1"},
		{"missing", files{}.nest("a", minimal("a", "1", "../b")), "no such folder or file"},
		{"one name for two contents", files{}.nest("a", minimal("a", "1", "../b", "../c")).nest("b", minimal("b", "1")).
			nest("c", minimal("b", "1").with("templates/app.yaml", "")), "are both b-1 but differ"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Resolve(t.Context(), must.Value(Load(filepath.Join(tc.all.onDisk(t), "a"))), FindLocal)
			wantError(t, err, tc.want)
		})
	}
}

func TestArchiveCannotReferToTheDisk(t *testing.T) {
	archive := must.Value(pack(minimal("a", "1", minimal("private", "1").onDisk(t))))
	_, err := Resolve(t.Context(), must.Value(LoadArchive(bytes.NewReader(archive), "a.tgz")), FindLocal)
	wantError(t, err, "cannot refer to files outside itself")
}

func TestResolveIsBounded(t *testing.T) {
	for want, padding := range map[string][]byte{"limit of 256 dependencies": nil, "limit of 128 MiB": make([]byte, 1<<20)} {
		version := 0
		endless := func(context.Context, Request, *Package) (*Package, error) {
			version++
			all := minimal("a", fmt.Sprint(version), "a")
			all["padding"] = padding
			return parse(all, "")
		}
		_, err := Resolve(t.Context(), must.Value(endless(t.Context(), Request{}, nil)), endless)
		wantError(t, err, want)
	}
}

func TestArchiveDependsOnlyOnContent(t *testing.T) {
	dir := minimal("shop", "1.0.0").with("README.md", "Hello").onDisk(t)
	first := must.Value(Archive(t.Context(), dir))
	must.Value(files{"shop-1.0.0.tgz": first, ".git/config": []byte("private")}.write(dir))
	must.Value(0, os.Chtimes(filepath.Join(dir, OperatorFile), time.Time{}, time.Unix(1e9, 0)))
	if !bytes.Equal(first, must.Value(Archive(t.Context(), dir))) {
		t.Error("the second archive differs")
	}
	if got := string(must.Value(unpack(bytes.NewReader(first)))["README.md"]); got != "Hello" {
		t.Errorf("README.md = %q", got)
	}
}

func TestArchiveRefusesTwoFoldersForOnePath(t *testing.T) {
	all := files{}.nest("a", minimal("a", "1", "../b").with("b/notes.txt", "")).nest("b", minimal("b", "1"))
	_, err := Archive(t.Context(), filepath.Join(all.onDisk(t), "a"))
	wantError(t, err, "rename one of the two folders")
}

func TestLocator(t *testing.T) {
	old := must.Value(pack(minimal("shop", "1.9.0")))
	dir := files{"old.tgz": old, "new one.tgz": must.Value(pack(minimal("shop", "1.10.0"))), "swapped.tgz": must.Value(pack(minimal("swapped", "1.0.0")))}.onDisk(t)
	index := must.Value(IndexArchives(dir, func(name string) string { return name }))
	index.Add(repo.Entry{Name: "unsigned", OperatorVersion: "1.0.0", URLs: []string{"gone.tgz", "unsigned.tgz"}})
	index.Add(repo.Entry{Name: "mislabelled", OperatorVersion: "1.0.0", URLs: []string{"old.tgz"}, Digest: repo.Digest(old)})
	must.Value(files{repo.IndexFile: must.Value(index.Marshal()), "swapped.tgz": old, "unsigned.tgz": must.Value(pack(minimal("unsigned", "1.0.0")))}.write(dir))
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	examples := os.DirFS(files{}.nest("demo", minimal("demo", "0.1.0")).nest("shop", minimal("shop", "0.1.0")).onDisk(t))

	for _, tc := range []struct {
		name, repository string
		want             Request
		outcome          string
	}{
		{"newest", server.URL, Request{Package: "shop"}, "found shop-1.10.0"},
		{"pinned", server.URL, Request{Package: "shop", OperatorVersion: "1.9.0"}, "found shop-1.9.0"},
		{"a missing version is no example", server.URL, Request{Package: "shop", OperatorVersion: "0.1.0"}, "shop 0.1.0 is not listed"},
		{"a missing name is", server.URL, Request{Package: "demo"}, "found demo-0.1.0"},
		{"but not if the repository fails", server.URL + "/gone", Request{Package: "demo"}, "answered 404"},
		{"no repository", "", Request{Package: "shop"}, "found shop-0.1.0"},
		{"example in another version", "", Request{Package: "demo", OperatorVersion: "2"}, "is demo 0.1.0, not demo 2"},
		{"unknown name", "", Request{Package: "none"}, "no repository is in use, and no example has that name"},
		{"swapped archive", server.URL, Request{Package: "swapped"}, "it was damaged or replaced"},
		{"second URL, no digest", server.URL, Request{Package: "unsigned"}, "so the download is not verified; found unsigned-1.0.0"},
		{"another package than listed", server.URL, Request{Package: "mislabelled"}, "holds shop-1.9.0, but the index lists it as mislabelled 1.0.0"},
		{"URL", "", Request{Package: server.URL + "/old.tgz"}, "found shop-1.9.0"},
		{"URL with its digest", "", Request{Package: server.URL + "/old.tgz#sha256=" + repo.Digest(old)}, "found shop-1.9.0"},
		{"URL with another", "", Request{Package: server.URL + "/old.tgz#sha256=00"}, "not the expected 00"},
		{"URL with a blank one", "", Request{Package: server.URL + "/old.tgz#sha256="}, "must end in #sha256=DIGEST"},
		{"URL with a misspelt one", "", Request{Package: server.URL + "/old.tgz#sha256:00"}, "must end in #sha256=DIGEST"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var outcome string
			locator := Locator{Client: repo.NewClient("test"), Examples: examples, Warn: func(message string) { outcome += message + "; " }}
			locator.Repository = func() (repository *repo.Repository, _ error) {
				if tc.repository != "" {
					repository = &repo.Repository{Name: "team", URL: tc.repository}
				}
				return repository, nil
			}
			if p, err := locator.Find(t.Context(), tc.want, nil); err != nil {
				outcome += err.Error()
			} else {
				outcome += "found " + p.Version.Name
			}
			if !strings.Contains(outcome, tc.outcome) {
				t.Errorf("got %q, want %q", outcome, tc.outcome)
			}
		})
	}
}
