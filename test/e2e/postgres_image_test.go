//go:build e2e

package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/test/e2e/node"
)

// postgresEntrypoint keeps the promises of the official image's that the package relies on.
const postgresEntrypoint = `set -eu
[ "$1" = postgres ] || exec "$@"
mkdir -p "$PGDATA"
chmod 0700 "$PGDATA"
if [ ! -s "$PGDATA/PG_VERSION" ]; then
	echo "$POSTGRES_PASSWORD" | initdb --username="$POSTGRES_USER" --pwfile=/dev/stdin ${POSTGRES_INITDB_ARGS:-}
	echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
	echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
	pg_ctl start --wait --options=--listen_addresses=
	createdb --username="$POSTGRES_USER" "$POSTGRES_DB"
	pg_ctl stop --wait
fi
exec "$@"`

var lddLibrary = regexp.MustCompile(`(?m)\s(/\S+) \(0x`)

// addPostgresImage assembles an image from Debian's postgresql package, laid out like the official one.
func addPostgresImage(t *testing.T, names ...string) {
	t.Helper()
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres") // the pattern is valid
	if len(installed) == 0 {
		t.Fatal("this test needs Debian's package postgresql")
	}
	bin := filepath.Dir(installed[len(installed)-1])
	home := filepath.Dir(bin)
	var paths []string
	for _, program := range []string{"postgres", "initdb", "pg_ctl", "pg_isready", "psql", "createdb", "vacuumdb", "pg_dump", "pg_restore"} {
		paths = append(paths, filepath.Join(bin, program))
	}
	paths = append(paths, home+"/lib/plpgsql.so", home+"/lib/dict_snowball.so")
	linked, err := exec.CommandContext(t.Context(), "ldd", paths...).Output()
	must.Succeed(t, err)
	libraries := map[string]bool{}
	for _, match := range lddLibrary.FindAllStringSubmatch(string(linked), -1) {
		libraries[match[1]] = true
	}
	paths = slices.AppendSeq(paths, maps.Keys(libraries))
	share := "/usr/share/postgresql/" + filepath.Base(home)

	root := t.TempDir()
	args := append([]string{"--parents", "--dereference", "--recursive", "--target-directory=" + root, share, "/usr/share/zoneinfo/UTC"}, paths...)
	must.Succeed(t, localcluster.RunCommand(exec.CommandContext(t.Context(), "cp", args...)))
	must.Succeed(t, os.Mkdir(filepath.Join(root, "etc"), 0o755))
	must.Succeed(t, os.WriteFile(filepath.Join(root, "etc/passwd"), []byte("postgres:x:999:999::/var/lib/postgresql:/bin/sh\n"), 0o644))
	must.Succeed(t, machine.AddImage(t.Context(), node.Image{
		Root:       root,
		Scripts:    map[string]string{"/usr/local/bin/docker-entrypoint.sh": postgresEntrypoint},
		Env:        []string{"PATH=/usr/local/bin:/bin:" + bin, "PGDATA=/var/lib/postgresql/data"},
		Entrypoint: []string{"docker-entrypoint.sh"},
		Cmd:        []string{"postgres"},
	}, names...))
}
