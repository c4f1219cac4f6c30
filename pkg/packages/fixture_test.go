package packages

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"
	"testing"

	"planwright.dev/planwright/internal/must"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\n"

// minimal is a package without a finding, whose deploy plan also installs the given dependencies.
func minimal(name, version string, dependencies ...string) files {
	tasks, names := "- name: app\n  kind: Apply\n  spec:\n    resources:\n    - app.yaml\n", "      - app\n"
	for i, ref := range dependencies {
		tasks += fmt.Sprintf("- name: child%d\n  kind: KudoOperator\n  spec:\n    package: %s\n", i, ref)
		names += fmt.Sprintf("      - child%d\n", i)
	}
	return files{
		OperatorFile: fmt.Appendf(nil, "name: %s\noperatorVersion: %s\nkubernetesVersion: 1.25.0\ntasks:\n%s"+
			"plans:\n  deploy:\n    phases:\n    - name: main\n      steps:\n      - name: app\n        tasks:\n%s",
			name, version, tasks, strings.ReplaceAll(names, "      -", "        -")),
		ParamsFile:           nil,
		"templates/app.yaml": []byte(configMap),
	}
}

func (f files) with(name, content string) files {
	f[name] = []byte(content)
	return f
}

// edit replaces the first match in operator.yaml.
func (f files) edit(from, to string) files {
	return f.with(OperatorFile, strings.Replace(string(f[OperatorFile]), from, to, 1))
}

// nest adds another package's files in a folder.
func (f files) nest(dir string, inner files) files {
	for name, content := range inner {
		f[dir+"/"+name] = content
	}
	return f
}

func (f files) onDisk(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	must.Value(f.write(dir))
	return dir
}

// tgz writes an archive with the headers as they are, each file filled with zeros.
func tgz(headers ...tar.Header) []byte {
	var archive bytes.Buffer
	zipped := must.Value(gzip.NewWriterLevel(&archive, gzip.BestSpeed))
	entries := tar.NewWriter(zipped)
	for _, header := range headers {
		must.Value(0, entries.WriteHeader(&header))
		must.Value(entries.Write(make([]byte, header.Size)))
	}
	return must.Value(&archive, errors.Join(entries.Close(), zipped.Close())).Bytes()
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want %q", err, want)
	}
}
