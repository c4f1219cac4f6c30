//go:build e2e

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	postgresImage     = "registry.test/postgres:old"
	postgresNextImage = "registry.test/postgres:new"
	postgresRows      = "1|Zürich\n2|東京"
)

// database is the Instance "db" of the example package.
type database struct {
	*testenv.Namespace
	t *testing.T
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	addPostgresImage(t, postgresImage, postgresNextImage)
	db := database{Namespace: env.Namespace(t), t: t}
	db.Kubectl("label", "namespace", db.Name, "pod-security.kubernetes.io/enforce=restricted")
	db.Kubectl("create", "serviceaccount", "db")
	db.Kubectl("create", "rolebinding", "db", "--clusterrole=edit", "--serviceaccount="+db.Name+":db")
	db.install()
	db.sql("CREATE TABLE cities (id int PRIMARY KEY, name text); INSERT INTO cities VALUES (1, 'Zürich'), (2, '東京')")
	password := db.password()

	db.backUpOnASchedule()
	db.restoreADamagedBackup()
	db.restoreADroppedTable()
	db.changeSettings()
	db.upgrade()

	db.cli("uninstall", "--wait")
	db.install()
	if db.password() != password {
		t.Error("the password has changed")
	}
	db.want("SELECT * FROM cities ORDER BY id", postgresRows)
}

func (db database) install() {
	db.cli("install", "postgres", "--service-account=db", "-p", "image="+postgresImage, "-p", "backupsKept=1", "--wait")
}

func (db database) backUpOnASchedule() {
	db.cli("update", "--schedule=backup=@every 10s")
	db.Wait("db", "backed up", func(instance *kudo.Instance) bool {
		return slices.ContainsFunc(instance.Status.History, func(run kudo.Run) bool {
			return run.Trigger == kudo.TriggerSchedule && run.Status == kudo.ExecutionComplete
		})
	})
	db.cli("update", "--unschedule=backup")
	db.WaitReady("db")
}

func (db database) restoreADamagedBackup() {
	volume := db.Kubectl("get", "pvc/backups-db", "-o=jsonpath={.spec.volumeName}")
	damaged := filepath.Join(db.Kubectl("get", "pv", volume, "-o=jsonpath={.spec.local.path}"), "29990101T000000Z.dump")
	must.Succeed(db.t, os.WriteFile(damaged, []byte("PGDMP"), 0o644))
	db.WaitFailed(db.Trigger("db", "restore"))
	db.want("SELECT * FROM cities ORDER BY id", postgresRows)
	db.want("SELECT datname FROM pg_database WHERE datname LIKE 'app%'", "app")
	must.Succeed(db.t, os.Remove(damaged))
}

func (db database) restoreADroppedTable() {
	// An application's session must not keep the database from being replaced.
	session := db.Command("kubectl", "--namespace="+db.Name, "exec", "db-0", "--", "psql", "--command=SELECT pg_sleep(3600)")
	must.Succeed(db.t, session.Start())
	db.t.Cleanup(func() { _ = session.Wait() }) // It fails when the restore ends it.
	testenv.Eventually(db.t, func() error {
		if db.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") != "1" {
			return errors.New("the session has not begun")
		}
		return nil
	})
	db.sql("DROP TABLE cities; CREATE TABLE later ()")
	db.cli("plan", "trigger", "--name=restore", "--wait")
	db.want("SELECT * FROM cities ORDER BY id", postgresRows)
	db.want("SELECT to_regclass('later') IS NULL", "t")
	db.want("SELECT count(*) FROM pg_database WHERE datname = 'app_before_restore' AND datallowconn", "1")
}

func (db database) changeSettings() {
	started := db.sql("SELECT pg_postmaster_start_time()")
	db.WaitFailed(db.Patch("db", `{"spec": {"parameters": {"settings": "max_conections: 42"}}}`))
	if log := db.cli("plan", "logs"); !strings.Contains(log, `"max_conections"`) {
		db.t.Errorf("the check does not name the setting:\n%s", log)
	}
	db.want("SELECT pg_postmaster_start_time()", started)

	db.cli("update", "-p", `settings={max_connections: 42, search_path: '"$user", it''s'}`, "--wait")
	db.want("SELECT current_setting('max_connections'), current_setting('search_path')", `42|"$user", it's`)
}

func (db database) upgrade() {
	image := func() string { return db.Kubectl("get", "pod/db-0", "-o=jsonpath={.spec.containers[0].image}") }
	db.cli("update", "-p", "image="+postgresNextImage)
	db.Wait("db", "backed up for the upgrade", func(instance *kudo.Instance) bool {
		phases := instance.Status.PlanStatus[kudo.UpgradePlan].Phases
		return len(phases) > 0 && phases[0].Steps[1].Status == kudo.ExecutionComplete
	})
	if log := db.cli("plan", "logs"); len(regexp.MustCompile(`(?m)Z\.dump$`).FindAllString(log, -1)) != 1 {
		db.t.Errorf("want only the newest backup kept:\n%s", log)
	}
	if image() != postgresImage {
		db.t.Error("the server was upgraded without approval")
	}
	db.cli("plan", "approve", "--step=main/server", "--wait")
	if image() != postgresNextImage {
		db.t.Error("the server was not upgraded")
	}
}

func (db database) cli(args ...string) string {
	db.t.Helper()
	return db.CLI(append(args, "--instance=db")...)
}

func (db database) password() string {
	return db.Kubectl("get", "secret/db", "-o=jsonpath={.data.PGPASSWORD}")
}

func (db database) sql(statement string) string {
	db.t.Helper()
	return strings.TrimSpace(db.Kubectl("exec", "db-0", "--", "psql", "--no-align", "--tuples-only", "--command="+statement))
}

func (db database) want(query, want string) {
	db.t.Helper()
	if got := db.sql(query); got != want {
		db.t.Errorf("%s gives %q, want %q", query, got, want)
	}
}
