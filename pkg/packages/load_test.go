package packages

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"planwright.dev/planwright/internal/must"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestEverySourceGivesTheSameVersion(t *testing.T) {
	clean := func() files {
		return minimal("shop", "1.10").with("templates/sub/extra.yaml", configMap).with(ParamsFile, "parameters:\n- name: a\n  default: |\n    Grüße\n")
	}
	want := must.Value(parse(clean(), "")).Version
	if want.Name != "shop-1.10" || want.Spec.Templates["sub/extra.yaml"] != configMap {
		t.Fatalf("loaded %+v", want)
	}
	windows := files{}
	for name, content := range clean() {
		windows.with(name, "\ufeff"+strings.ReplaceAll(string(content), "\n", "\r\n"))
	}
	littered := clean().with("templates/._app.yaml", "\x00").with("templates/app.yaml~", "old").with("templates/README.md", "\xff")
	archive := func(f files) *Package { return must.Value(LoadArchive(bytes.NewReader(must.Value(pack(f))), "x.tgz")) }
	for name, p := range map[string]*Package{
		"folder":              must.Value(Load(littered.onDisk(t))),
		"saved on Windows":    must.Value(Load(windows.onDisk(t))),
		"file system":         must.Value(LoadFS(os.DirFS(clean().onDisk(t)), "")),
		"archive":             archive(littered),
		"archive of a folder": archive(files{}.nest("shop", clean())),
		"archive of a dot":    archive(files{}.nest(".", clean())),
	} {
		if diff := cmp.Diff(want, p.Version); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestDefaults(t *testing.T) {
	for declaration, want := range map[string]*string{
		"default: 1000000":                    new("1000000"),
		"default: 1.10":                       new("1.10"),
		"default: 2024-01-02":                 new("2024-01-02"),
		"default: yes":                        new("yes"),
		"default: yes, type: boolean":         new("true"),
		`default: ""`:                         new(""),
		"default: null":                       nil,
		"type: string":                        nil,
		"type: array":                         new("null\n"),
		"type: array, default: [b, a]":        new("- b\n- a\n"),
		"type: map, default: {b: 1, a: 'no'}": new("a: \"no\"\nb: 1\n"),
		"default: [a, b]":                     new("[a, b]"),
	} {
		p := must.Value(parse(minimal("shop", "1.0.0").with(ParamsFile, "parameters:\n- {name: a, "+declaration+"}"), ""))
		got := p.Version.Spec.Parameters[0]
		if diff := cmp.Diff(kudo.Parameter{Name: "a", Type: got.Type, Default: want, Required: new(true), Immutable: new(false)}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", declaration, diff)
		}
	}
}

func TestLoadRefusesFolders(t *testing.T) {
	_, err := Load(filepath.Join(t.TempDir(), "none"))
	wantError(t, err, "no such folder or file")
	_, err = Load(t.TempDir())
	wantError(t, err, "has no operator.yaml at its root")

	dir := minimal("shop", "1.0.0").onDisk(t)
	_, err = Load(filepath.Join(dir, OperatorFile))
	wantError(t, err, "name the folder")

	outside := files{"private.yaml": []byte(configMap)}.onDisk(t)
	must.Value(0, os.Symlink(filepath.Join(outside, "private.yaml"), filepath.Join(dir, "templates", "link.yaml")))
	_, err = Load(dir)
	wantError(t, err, `"templates/link.yaml" is a link to something that is not in the package`)

	_, err = Load(minimal("shop", "[1]").with(ParamsFile, "apiVersion: v2\nparameters:\n- required: maybe\n").with("templates/app.yaml", "a\n\xfc").onDisk(t))
	wantError(t, err, `is not valid:
  operator.yaml:2: error: operatorVersion must be text; put it in quotes
  params.yaml:1: error: apiVersion "v2" is not supported; write kudo.dev/v1beta1
  params.yaml:3: error: required must be true or false
  templates/app.yaml:2: error: the text is not UTF-8`)
}

// endlessHeaders is a tar stream of long names that belong to no file.
func endlessHeaders() []byte {
	var plain bytes.Buffer
	must.Value(0, tar.NewWriter(&plain).WriteHeader(&tar.Header{Name: strings.Repeat("n", 1<<19), Format: tar.FormatGNU}))
	var member bytes.Buffer
	zipped := gzip.NewWriter(&member)
	must.Value(zipped.Write(plain.Bytes()[:plain.Len()-512]))
	must.Value(0, zipped.Close())
	return bytes.Repeat(member.Bytes(), maxTarBytes>>19+1)
}

// claiming is an archive that ends after the header of a file of the given size.
func claiming(size int64) []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	must.Value(0, tar.NewWriter(zipped).WriteHeader(&tar.Header{Name: "big", Size: size}))
	must.Value(0, zipped.Close())
	return archive.Bytes()
}

func TestLoadArchiveRefuses(t *testing.T) {
	good := must.Value(pack(minimal("shop", "1.0.0")))
	damaged := slices.Clone(good)
	damaged[len(damaged)-6]++
	for _, tc := range []struct {
		name    string
		archive []byte
		want    string
	}{
		{"parent folder", tgz(tar.Header{Name: "templates/../../x.yaml"}), "unsafe path"},
		{"absolute path", tgz(tar.Header{Name: "/x.yaml"}), "unsafe path"},
		{"backslashes", tgz(tar.Header{Name: `..\x.yaml`}), "unsafe path"},
		{"drive", tgz(tar.Header{Name: `C:\x.yaml`}), "unsafe path"},
		{"symbolic link", tgz(tar.Header{Name: "x", Typeflag: tar.TypeSymlink, Linkname: "y"}), "is a link"},
		{"hard link", tgz(tar.Header{Name: "x", Typeflag: tar.TypeLink, Linkname: "y"}), "is a link"},
		{"pipe", tgz(tar.Header{Name: "x", Typeflag: tar.TypeFifo}), "not a regular file"},
		{"repeat", tgz(tar.Header{Name: "x"}, tar.Header{Name: "./x"}), "appears twice"},
		{"huge file", claiming(1 << 40), "more than the limit of 64 MiB"},
		{"files that add up", tgz(tar.Header{Name: "a", Size: 1 << 10}, tar.Header{Name: "b", Size: MaxUnpackedBytes}), "more than the limit of 64 MiB"},
		{"many entries", tgz(slices.Repeat([]tar.Header{{Name: "d/", Typeflag: tar.TypeDir}}, MaxFiles+1)...), "limit of 10000 files"},
		{"endless headers", endlessHeaders(), "unpacks to more than the limit"},
		{"cut off", good[:len(good)/2], "unexpected EOF"},
		{"damaged", damaged, "invalid checksum"},
		{"web page", []byte("<html>Sign in</html>"), "not a .tgz archive"},
		{"no package", tgz(tar.Header{Name: "x"}), "has no operator.yaml"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := LoadArchive(bytes.NewReader(tc.archive), "x.tgz")
			wantError(t, err, tc.want)
		})
	}
}

// FuzzUnpack mutates the tar stream, since few mutations of a compressed one pass its checksum.
func FuzzUnpack(f *testing.F) {
	var seed bytes.Buffer
	must.Value(seed.ReadFrom(must.Value(gzip.NewReader(bytes.NewReader(must.Value(pack(minimal("shop", "1.0.0"))))))))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, stream []byte) {
		var archive bytes.Buffer
		zipped := must.Value(gzip.NewWriterLevel(&archive, gzip.NoCompression))
		must.Value(zipped.Write(stream))
		must.Value(0, zipped.Close())
		all, _ := unpack(&archive)
		for name := range all {
			if !filepath.IsLocal(name) {
				t.Errorf("accepted the path %q", name)
			}
		}
	})
}

// sized is a package with n templates, tasks and parameters.
func sized(n int) files {
	all := files{}
	var tasks, steps, parameters strings.Builder
	for i := range n {
		fmt.Fprintf(&tasks, "- {name: t%d, kind: Apply, spec: {resources: [t%[1]d.yaml]}}\n", i)
		fmt.Fprintf(&steps, "      - {name: s%d, tasks: [t%[1]d]}\n", i)
		fmt.Fprintf(&parameters, "- {name: p%d, default: yes}\n", i)
		all.with(fmt.Sprintf("templates/t%d.yaml", i), configMap+fmt.Sprintf("data:\n  a: \"{{ eq .Params.p%d \"true\" }}\"\n", i))
	}
	return all.with(ParamsFile, "parameters:\n"+parameters.String()).with(OperatorFile,
		"name: big\noperatorVersion: 1.0.0\nkubernetesVersion: 1.25.0\ntasks:\n"+tasks.String()+"plans:\n  deploy:\n    phases:\n    - steps:\n"+steps.String())
}

func BenchmarkLoadArchive(b *testing.B) {
	for _, n := range []int{10, 100, 1000} {
		archive := must.Value(pack(sized(n)))
		b.Run(fmt.Sprint(n, "-templates"), func(b *testing.B) {
			for b.Loop() {
				must.Value(LoadArchive(bytes.NewReader(archive), ""))
			}
		})
	}
}

func BenchmarkVerify(b *testing.B) {
	for _, n := range []int{10, 100, 1000} {
		p := must.Value(parse(sized(n), ""))
		b.Run(fmt.Sprint(n, "-templates"), func(b *testing.B) {
			for b.Loop() {
				if findings := Verify(p); len(findings) > 0 {
					b.Fatal(findings)
				}
			}
		})
	}
}
