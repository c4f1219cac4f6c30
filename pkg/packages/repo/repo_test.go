package repo

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const testIndex = `apiVersion: v1
entries:
  db:
  - {operatorVersion: 0.9.0, appVersion: 1.10}
  - {operatorVersion: 2.0.0, appVersion: 1.9}
  - {operatorVersion: 0.10.0, appVersion: 1.10}
  - {operatorVersion: 3.0.0, appVersion: 2.0, removed: true}
  web:
  - {operatorVersion: 1.0.0}
`

func TestIndex(t *testing.T) {
	index, err := ParseIndex([]byte(testIndex))
	if err != nil {
		t.Fatal(err)
	}
	for ask, want := range map[[3]string]string{
		{"db", "", ""}:      "db 0.10.0 (app 1.10)",
		{"db", "1.9", ""}:   "db 2.0.0 (app 1.9)",
		{"db", "", "0.9.0"}: "db 0.9.0 (app 1.10)",
		{"db", "1.1", ""}:   "db (app 1.1) is not listed",
		{"db", "", "3.0.0"}: "db 3.0.0 was removed",
		{"dB", "", ""}:      `package "dB" not found`,
	} {
		entry, err := index.Find(ask[0], ask[1], ask[2])
		got := entry.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) || errors.Is(err, ErrNotFound) != (ask[0] != "db") {
			t.Errorf("Find%q = %s, want %s", ask, got, want)
		}
	}
	if got, want := fmt.Sprint(index.Search("B", false), len(index.Search("db", true))), "[db 0.10.0 (app 1.10) web 1.0.0] 3"; got != want {
		t.Errorf("searches gave %s, want %s", got, want)
	}
}

// FuzzIndex checks that an index is read back as it was written.
func FuzzIndex(f *testing.F) {
	f.Add([]byte(testIndex))
	f.Add([]byte("<html>"))
	f.Fuzz(func(t *testing.T, content []byte) {
		index, err := ParseIndex(content)
		if err != nil {
			return
		}
		written, err := index.Marshal()
		if err != nil {
			return
		}
		again, err := ParseIndex(written)
		if err != nil {
			t.Fatalf("%q: %v", written, err)
		}
		if got, want := len(again.Search("", true)), len(index.Search("", true)); got != want {
			t.Errorf("%d versions became %d", want, got)
		}
	})
}

func TestCredentialsGoOnlyToTheRepository(t *testing.T) {
	repository := Repository{URL: "https://me:pw@packages.example.com/stable/index.yaml?token=t"}
	for ref, want := range map[string]string{
		"a.tgz":                              "https://me:pw@packages.example.com/stable/a.tgz?token=t",
		"https://packages.example.com/b.tgz": "https://me:pw@packages.example.com/b.tgz?token=t",
		"http://packages.example.com/b.tgz":  "http://packages.example.com/b.tgz",
		"//other.example.com/c.tgz":          "https://other.example.com/c.tgz",
	} {
		if got := repository.Locate(ref); got != want {
			t.Errorf("Locate(%s) = %s, want %s", ref, got, want)
		}
	}
	if got := repository.Public("a.tgz"); got != "https://packages.example.com/stable/a.tgz" {
		t.Errorf("Public = %s", got)
	}
}

func TestDownload(t *testing.T) {
	mux := http.NewServeMux()
	plain, secure := httptest.NewServer(mux), httptest.NewTLSServer(mux)
	defer plain.Close()
	defer secure.Close()
	mux.HandleFunc("/labelled-gzip", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, "content")
	})
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<16))
		}
	})
	mux.HandleFunc("/other", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "other") })
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/downgrade", http.RedirectHandler(plain.URL+"/labelled-gzip", http.StatusFound))
	client := NewClient("test")
	client.HTTP.Transport.(*http.Transport).TLSClientConfig = secure.Client().Transport.(*http.Transport).TLSClientConfig

	for path, want := range map[string]string{
		"/labelled-gzip": "content<nil>",
		"/other":         "it was damaged or replaced",
		"/gone":          "the server answered 404 Not Found",
		"/endless":       "larger than the limit of 1 MiB",
		"/loop":          "stopped after 10 redirects",
		"/downgrade":     "refused a redirect from https to plain http",
	} {
		address := strings.Replace(secure.URL, "://", "://me:hunter2@", 1) + path + "?token=hunter2"
		content, err := client.Download(t.Context(), address, "sha256:"+strings.ToUpper(Digest([]byte("content"))), 1<<20)
		if got := fmt.Sprint(string(content), err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestConfigIsKeptPrivately(t *testing.T) {
	home := t.TempDir()
	config, err := LoadConfig(home)
	if err != nil {
		t.Fatal(err)
	}
	a, b := Repository{Name: "a", URL: "https://a.example.com"}, Repository{Name: "b", URL: "https://b.example.com"}
	if err := errors.Join(config.Add(a), config.Add(b), config.Add(a), config.Save(home)); err != nil {
		t.Fatal(err)
	}
	got, err := LoadConfig(home)
	if diff := cmp.Diff(&Config{RepoVersion: "v1", Context: "a", Repositories: []Repository{a, b}}, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if info, err := os.Stat(configPath(home)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}
