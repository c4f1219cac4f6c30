package pkgcmd

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"planwright.dev/planwright/internal/cli/clitest"
	"planwright.dev/planwright/pkg/packages/repo"
)

// newShop returns a shell in whose folder `package new` has written ./operator.
func newShop(t *testing.T) *clitest.Shell {
	sh := clitest.New(t, Commands)
	sh.OK("package new shop", "install ./operator")
	return sh
}

func TestNew(t *testing.T) {
	sh := newShop(t)
	if got := sh.OK("package verify"); got != "package is valid\n" {
		t.Errorf("a new package has findings:\n%s", got)
	}
	sh.Fails("package new other", "pass --overwrite")
	sh.OK("package new other -w")
	sh.OK("render", "name: other-instance")
	sh.Fails("package new My_Shop --dir second", "lower-case letters")
	sh.OK("package new second --dir second")
	sh.Fails("package verify", "there are 2 packages below this folder")
	sh.OK("package verify second")
}

func TestAddAndList(t *testing.T) {
	sh := newShop(t)
	sh.OK("package add maintainer Platform platform@example.com")
	sh.OK("package add parameter version --default 1.10 --description Release. --immutable")
	sh.OK("package add parameter metrics --type boolean")
	sh.OK("package add task metrics --kind Toggle --parameter metrics --resource sub/monitor.yaml", "Wrote operator/templates/sub/monitor.yaml")
	sh.OK("package add task keys --kind Pipe --pod keygen.yaml --pipe key=Secret:/out/key.pem")
	sh.OK("package add task db --kind KudoOperator --package hello --parameter-file db.yaml")
	sh.OK("package add task nothing --kind Dummy")
	sh.OK("package add plan extras --task metrics,keys --task db --task nothing --timeout 5m --on-failure deploy")
	sh.OK("package verify", "package is valid")
	if got := sh.Read("operator/operator.yaml"); !strings.Contains(got, "\n\n# A plan runs tasks") || !strings.Contains(got, "email: platform@example.com") {
		t.Errorf("operator.yaml lost a comment or lacks the maintainer:\n%s", got)
	}

	sh.OK("package list parameters -d", "version string 1.10 true true Release.")
	if got := sh.OK("package list parameters ./operator -r --names"); got != "metrics\n" {
		t.Errorf("required parameters: %q", got)
	}
	sh.OK("package list parameters hello -o json", `"value-type": "integer"`)
	sh.OK("package list tasks", "metrics Toggle parameter metrics, sub/monitor.yaml")
	sh.OK("package list plans -t", "extras (serial)", "[Pipe] keys", "└── keygen.yaml")
	sh.OK("render --plan extras -p metrics=true", "kind: Pod", "kind: Instance", "name: hello-0.1.0")
}

func TestRefusedAdditionsChangeNothing(t *testing.T) {
	sh := newShop(t)
	read := func() string { return sh.Read("operator/operator.yaml") + sh.Read("operator/params.yaml") }
	before := read()
	for line, want := range map[string]string{
		"parameter greeting":                       "already exists",
		"parameter n --type int":                   "--type must be one of",
		"parameter n --type integer --default x":   "invalid default",
		"parameter n --trigger gone":               `plan "gone", which does not exist`,
		"task app --resource a.yaml":               "already exists",
		"task t":                                   "needs --resource",
		"task t --resource a.yaml --pod b.yaml":    "does not take --pod",
		"task t --resource ../a.yaml":              "must be a path below templates/",
		"task t --kind Pipe --pod a.yaml --pipe x": "is not of the form",
		"plan p --task gone":                       `task "gone", which does not exist`,
		"plan p --task app --timeout 5":            "is not a duration",
	} {
		sh.Fails("package add "+line, want)
	}
	if diff := cmp.Diff(before, read()); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
}

func TestVerifyReportsFileAndLine(t *testing.T) {
	sh := newShop(t)
	sh.OK("package verify --param-checks hint", `operator/params.yaml:4: warning: parameter "greeting" has no hint`)
	sh.Fails("package verify --param-checks hnit", "unknown parameter check")
	sh.OK("package new db --dir db")
	sh.OK("package add task db --dir operator --kind KudoOperator --package ../db")
	sh.Edit("db/templates/configmap.yaml", ".greeting", ".greting")
	sh.Fails("package verify operator", `db/templates/configmap.yaml:6: error: parameter "greting" is not defined`, "found 1 package verification error")

	sh.Write("operator/params.yaml", "parameters:\n\t- name: a\n")
	var got verdict
	if err := json.Unmarshal([]byte(sh.Fails("package verify operator -o json")), &got); err != nil {
		t.Fatal(err)
	}
	if got.Valid || len(got.Errors) != 1 || got.Findings[0].File != "operator/params.yaml" || got.Findings[0].Line != 2 {
		t.Errorf("verdict = %+v", got)
	}
}

func TestCreate(t *testing.T) {
	sh := newShop(t)
	sh.Edit("operator/operator.yaml", "tasks:", "appVersion: 5.70\ntasks:")
	sh.OK("package new db --dir db")
	sh.OK("package add task db --dir operator --kind KudoOperator --package ../db")
	sh.OK("package add plan db --dir operator --task db")
	const archive = "dist/shop-5.70_0.1.0.tgz"
	sh.OK("package create operator -d dist", "Package created: "+archive)
	sh.Fails("package create operator -d dist", "pass --overwrite")
	sh.OK("package create operator -d dist -w -o yaml", "digest: "+repo.Digest([]byte(sh.Read(archive))))

	sh.OK("package add task back --dir db --kind KudoOperator --package ../operator")
	sh.Fails("package create operator", "cyclic package dependency: shop-5.70-0.1.0 -> db-0.1.0 -> shop-5.70-0.1.0")
	if _, err := os.Stat("shop-5.70_0.1.0.tgz"); err == nil {
		t.Error("an invalid package was archived")
	}
	sh.OK("render "+archive+" --plan db", "name: db-0.1.0")
}

func TestRender(t *testing.T) {
	sh := newShop(t)
	sh.Write("operator/templates/old.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: old}}")
	sh.OK("package add task old --kind Delete --resource old.yaml")
	sh.OK("package add plan swap --task old --task app")
	sh.Edit("operator/templates/configmap.yaml", "data:\n  greeting", "  namespace: ignored\ndata:\n  greeting")
	const want = `---
# step main/old, task old, template old.yaml
# deletes Secret old
---
# step main/app, task app, template configmap.yaml
apiVersion: v1
data:
  greeting: "1.10"
kind: ConfigMap
metadata:
  annotations:
    kudo.dev/phase: main
    kudo.dev/plan: swap
    kudo.dev/step: app
  labels:
    heritage: kudo
    kudo.dev/instance: east
    kudo.dev/operator: shop
  name: east
  namespace: prod
`
	if diff := cmp.Diff(want, sh.OK("render --plan swap --instance east -n prod -p greeting=1.10")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := sh.OK("render --plan swap -o json", `"kind": "List"`, `"greeting": "hello"`); strings.Contains(got, "Secret") {
		t.Errorf("the list holds an object that the plan deletes:\n%s", got)
	}
	sh.OK("render -p greting=x", `Warning: package shop has no parameter "greting"`)
	sh.Fails("render --plan none", "its plans are: deploy, swap")
	sh.Fails("render hello -p replicas=many", `parameter "replicas"`)
	sh.OK("__complete render hello --plan=", "check\ndeploy")

	sh.Edit("operator/templates/configmap.yaml", "greeting | quote", "greeting")
	sh.Fails("render --debug -p greeting=@x", "templates/configmap.yaml:7: error: invalid YAML", "> 7 greeting: @x")
	sh.Write("operator/operator.yaml", "")
	sh.Fails("render", "operator.yaml:1: error: name is required")
}
