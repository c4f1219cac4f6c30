package faults

import (
	"errors"
	"testing"

	"planwright.dev/planwright/internal/testenv"
)

// quick has plans that never wait. They store no progress, so a restart finds them in the record alone.
var quick = &story{
	setUp: func(s *subject) {
		config := testenv.ConfigMap("config", "{{ .OperatorVersion }}")
		s.CreateVersion(testenv.Version("db", "1.0.0").Apply("app", login, config).Apply("role", clusterRole("old")).Plan("deploy", "app", "role"))
		s.CreateVersion(testenv.Version("db", "2.0.0").Apply("app", login, testenv.ConfigMap("new", "ours")).Plan("deploy", "app"))
	},
	stages: []stage{{
		name:    "quick install",
		begin:   install,
		history: []string{"deploy"},
		check: func(s *subject) error {
			return errors.Join(checkPassword(s), checkInventory(s, "ClusterRole old", "ConfigMap config", "Secret login"),
				checkObjects(s, "clusterroles old", "configmaps config", "secrets login", onceSecret))
		},
	}, {
		name:    "quick upgrade",
		begin:   upgrade,
		history: []string{"deploy", "deploy"},
		check: func(s *subject) error {
			return errors.Join(checkPassword(s), checkInventory(s, "ConfigMap new", "Secret login"),
				checkObjects(s, "configmaps new", "secrets login", onceSecret))
		},
	}},
}

func TestKillInQuickPlans(t *testing.T) {
	tr := newTrial(t)
	tr.run(quick, tr.oneEach(quick, byForm(4, all), holdBefore, holdAfter), kill, kill)
}

// TestDeleteWhileDown leaves the next controller nothing to go by but what was stored before the kill.
func TestDeleteWhileDown(t *testing.T) {
	tr := newTrial(t)
	scripts := tr.oneEach(quick, all, byForm([]fault{holdAfter}, []fault{holdBefore, holdAfter})...)
	tr.run(&story{setUp: quick.setUp, stages: quick.stages[:1]}, scripts[:1], func(tr *trial) {
		env.Controller.Kill(t)
		tr.proxy.release(false)
		for _, s := range tr.subjects {
			uninstall(t, s)
		}
		tr.stage = stage{name: "deletion", deletes: true, check: func(s *subject) error { return checkObjects(s) }}
		tr.startController()
	})
}
