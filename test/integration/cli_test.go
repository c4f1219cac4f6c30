package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/atomicfile"
	"planwright.dev/planwright/internal/simulator"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// cliPackage writes a version as a package folder.
func cliPackage(t *testing.T, version *testenv.VersionBuilder) string {
	t.Helper()
	dir, spec := t.TempDir(), version.Spec
	files := map[string]any{
		"operator.yaml": map[string]any{"name": spec.Operator.Name, "operatorVersion": spec.Version, "kubernetesVersion": "1.30.0", "tasks": spec.Tasks, "plans": spec.Plans},
		"params.yaml":   map[string]any{"parameters": append([]kudo.Parameter{}, spec.Parameters...)},
	}
	texts := map[string][]byte{}
	for name, content := range files {
		var err error
		if texts[name], err = yaml.Marshal(content); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range spec.Templates {
		texts["templates/"+name] = []byte(text)
	}
	for name, text := range texts {
		if err := atomicfile.Write(filepath.Join(dir, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// cliExpect runs a command line, checks its exit code and that it prints each text, and returns all that it printed.
// Runs of spaces count as one, and a text that starts with "!" must be absent.
func cliExpect(t *testing.T, ns *testenv.Namespace, code int, commandLine string, texts ...string) string {
	t.Helper()
	result := ns.TryCLI(strings.Fields(commandLine)...)
	printed := result.Stdout + result.Stderr
	if result.ExitCode != code {
		t.Fatalf("%s: exit code %d, want %d:\n%s", commandLine, result.ExitCode, code, printed)
	}
	squeezed := strings.Join(strings.FieldsFunc(printed, func(r rune) bool { return r == ' ' }), " ")
	for _, text := range texts {
		if wanted, absent := strings.CutPrefix(text, "!"); strings.Contains(squeezed, wanted) == absent {
			t.Errorf("%s: want %q in:\n%s", commandLine, text, printed)
		}
	}
	return printed
}

func cliValue(t *testing.T, ns *testenv.Namespace, configMap, want string) {
	t.Helper()
	if got := ns.WaitObject("v1", "ConfigMap", configMap).Object["data"].(map[string]any)["value"]; got != want {
		t.Errorf("ConfigMap %s holds %q, want %q", configMap, got, want)
	}
}

func cliWeb(version string) *testenv.VersionBuilder {
	return testenv.Version("web", version).Param("TEXT", "one").
		Apply("conf", testenv.ConfigMap("conf", "{{ .OperatorVersion }} {{ .Params.TEXT }}")).Plan("deploy", "conf")
}

func TestCLIInstallToUninstall(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Tenant("alice")
	v1, v2 := cliPackage(t, cliWeb("1.0.0")), cliPackage(t, cliWeb("2.0.0").Plan("upgrade", "conf"))

	cliExpect(t, ns, 0, "install "+v1+" --instance web --dry-run", "Plan deploy would run.")
	cliExpect(t, ns, 0, "get all", "No operators or operatorversions or instances found")
	cliExpect(t, ns, 0, "install "+v1+" --instance web --wait", "Step main/conf [COMPLETE]\nPlan deploy [COMPLETE]", "!\x1b")
	cliExpect(t, ns, 0, "update --instance web -p TEXT=dry --dry-run", "Plan deploy would run.")
	cliExpect(t, ns, 0, "update --instance web --drift-policy Report --dry-run", "No plan would run.")
	cliExpect(t, ns, 1, "update --instance web -p TXET=two", "refused: ", "TXET", "!admission webhook")
	cliExpect(t, ns, 0, "upgrade "+v2+" --instance web --dry-run", "Plan upgrade would run.")
	cliValue(t, ns, "conf", "1.0.0 one")

	cliExpect(t, ns, 0, "update --instance web -p TEXT=two --wait")
	cliValue(t, ns, "conf", "1.0.0 two")
	cliExpect(t, ns, 0, "upgrade "+v2+" --instance web -p TEXT=three --wait", "Plan upgrade [COMPLETE]")
	cliValue(t, ns, "conf", "2.0.0 three")
	cliExpect(t, ns, 0, "rollback --instance web --wait")
	cliValue(t, ns, "conf", "1.0.0 two")

	cliExpect(t, ns, 0, "plan history --instance web", "upgrade COMPLETE Upgrade alice@"+ns.Name+" web-2.0.0", "TEXT")
	var runs []kudo.Run
	if err := json.Unmarshal([]byte(ns.CLI("plan", "history", "--instance", "web", "-o", "json")), &runs); err != nil || len(runs) != 4 {
		t.Fatalf("the history has %d runs (%v), want 4", len(runs), err)
	}
	cliExpect(t, ns, 0, "rollback --instance web --wait --to "+string(runs[3].UID[:8]))
	cliValue(t, ns, "conf", "1.0.0 one")

	cliExpect(t, ns, 0, "get instances", "NAME VERSION PLAN STATUS READY AGE\nweb web-1.0.0 deploy COMPLETE True")
	cliExpect(t, ns, 0, "get instance web -o yaml", "kind: Instance", "!managedFields")
	cliExpect(t, ns, 1, "get instances -A", "forbidden")
	cliExpect(t, ns.As(env.Client), 0, "get instances -A -l kudo.dev/operator=web", ns.Name+" web web-1.0.0")
	cliExpect(t, ns, 0, "__complete tree --instance w", "web\n")
	cliExpect(t, ns, 0, "__complete update --instance web -p T", "TEXT=\n")
	cliExpect(t, ns, 0, "uninstall --instance web --wait", "web deleted")
	ns.WaitGone("v1", "ConfigMap", "conf")
}

func TestCLIReplacesOnlyAnUnusedVersion(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	first, second := cliPackage(t, cliWeb("1.0.0")), cliPackage(t, cliWeb("1.0.0").Apply("more", testenv.ConfigMap("more", "new")).Plan("deploy", "more"))
	cliExpect(t, ns, 0, "install "+first+" --skip-instance")
	cliExpect(t, ns, 0, "install "+second+" --wait", "web-1.0.0 replaced")
	cliValue(t, ns, "more", "new")
	cliExpect(t, ns, 0, "install "+second+" --skip-instance", "web-1.0.0 unchanged")
	cliExpect(t, ns, 1, "install "+first+" --instance other", "in use (instance "+ns.Name+"/web-instance); raise the version")
}

func TestCLISteersARun(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	ns.CreateVersion(cliWeb("1.0.0").Apply("dump", testenv.Job("dump")).Plan("backup", "conf", "dump").
		Task("hang", kudo.DummyTask, kudo.TaskSpec{}).Plan("hang", "hang").
		Plan("gated", "conf").EditPlan("gated", func(p *kudo.Plan) { p.Phases[0].Steps[0].Approval = true }))
	cliExpect(t, ns, 0, "install web --in-cluster --instance web --wait")

	ns.Pods("dump", simulator.Fail)
	cliExpect(t, ns, 1, "plan trigger --instance web --name backup --wait", "plan backup failed at step main/dump", "plan retry")
	ns.Pods("dump", simulator.Succeed)
	cliExpect(t, ns, 0, "plan retry --instance web --wait", "Plan backup [COMPLETE]")
	cliExpect(t, ns, 1, "plan trigger --instance web --name bakup", `plan "bakup" does not exist`)

	cliExpect(t, ns, 1, "plan trigger --instance web --name hang --wait --wait-time 100ms", "gave up waiting")
	cliExpect(t, ns, 1, "update --instance web -p TEXT=two", "refused for now", "plan cancel --instance web")
	cliExpect(t, ns, 0, "plan cancel --instance web --wait", "Plan hang [FATAL_ERROR]")
	cliExpect(t, ns, 1, "plan status --instance web --wait", "plan hang was cancelled")

	cliExpect(t, ns, 0, "plan trigger --instance web --name gated")
	ns.Wait("web", "waiting for approval", func(i *kudo.Instance) bool {
		phases := i.Status.PlanStatus["gated"].Phases
		return len(phases) > 0 && phases[0].Steps[0].AwaitingApproval
	})
	cliExpect(t, ns, 0, "plan status --instance web", "Step main/conf waits for approval")
	cliExpect(t, ns.Tenant("bob"), 0, "plan approve --instance web --wait", "Plan gated [COMPLETE]")
	cliExpect(t, ns, 0, "plan history --instance web", "main/conf by bob@", "FATAL_ERROR (Cancelled)", "backup COMPLETE Retry")

	cliExpect(t, ns, 0, "suspend --instance web")
	cliExpect(t, ns, 0, "update --instance web -p TEXT=two", "waits for 'kubectl planwright resume")
	cliExpect(t, ns, 0, "resume --instance web --wait", "Plan deploy [COMPLETE]")
	cliValue(t, ns, "conf", "1.0.0 two")
}

const cliClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

func TestCLIUninstall(t *testing.T) {
	t.Parallel()
	version := cliWeb("1.0.0").Apply("data", cliClaim).Plan("deploy", "conf", "data").
		Task("fail", kudo.DummyTask, kudo.TaskSpec{DummyTaskSpec: kudo.DummyTaskSpec{WantErr: true, Fatal: true}}).Plan("cleanup", "fail")
	install := func(t *testing.T) *testenv.Namespace {
		t.Parallel()
		ns := env.Namespace(t)
		ns.CreateVersion(version)
		cliExpect(t, ns, 0, "install web --in-cluster --instance web --wait", "!Warning")
		return ns
	}
	t.Run("skip cleanup", func(t *testing.T) {
		ns := install(t)
		cliExpect(t, ns, 1, "uninstall --instance web --wait", "deleted with the Instance:\n "+ns.Name+"/data", "plan cleanup failed", "--skip-cleanup")
		cliExpect(t, ns, 1, "plan retry --instance web --wait", "plan cleanup failed")
		cliExpect(t, ns, 0, "uninstall --instance web --skip-cleanup --wait")
		ns.WaitGone("v1", "PersistentVolumeClaim", "data")
	})
	t.Run("orphan", func(t *testing.T) {
		ns := install(t)
		cliExpect(t, ns, 0, "uninstall --instance web --cascade=orphan --wait", "!PersistentVolumeClaims")
		if conf := ns.Get("v1", "ConfigMap", "conf"); conf == nil || len(conf.GetOwnerReferences()) > 0 || ns.Get("v1", "PersistentVolumeClaim", "data") == nil {
			t.Errorf("the objects were not orphaned: %v", conf)
		}
	})
}

// cliSecretive has a Secret, which a Deployment mounts, and a ConfigMap that gives the secret away.
func cliSecretive(version string) *testenv.VersionBuilder {
	return testenv.Version("db", version).Param("PASSWORD", "").Param("SELECTOR", "a").
		Apply("app",
			`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "{{ .Params.PASSWORD }}", token: "{{ once "token" (randAlpha 20) }}", fixed: in-the-template}}`,
			testenv.ConfigMap("url", "db://app:{{ .Params.PASSWORD }}@db"),
			strings.ReplaceAll(testenv.Deployment("app"), "app: app", "app: {{ .Params.SELECTOR }}")+"      volumes: [{name: login, secret: {secretName: login}}]\n").
		Apply("dump", testenv.Job("dump")).Plan("deploy", "app").Plan("backup", "dump")
}

func cliNamespaceWithPasswords(t *testing.T) *testenv.Namespace {
	ns := env.Namespace(t).Simulate()
	ns.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: given}, stringData: {old: hunter-one, new: hunter-two}}`)
	return ns
}

func TestCLIDiff(t *testing.T) {
	t.Parallel()
	ns := cliNamespaceWithPasswords(t)
	v1 := cliPackage(t, cliSecretive("1.0.0").Apply("old", testenv.ConfigMap("old", "x")).Plan("deploy", "app", "old"))
	const hidden, hiddenEncoded, install = "!hunter", "!aHVudGVy", " --instance db --parameter-from-secret PASSWORD=given/old"

	cliExpect(t, ns, 1, "diff "+v1+install, "4 to create, 0 to change", "+ password: (hidden", hidden, hiddenEncoded, "!in-the-template")
	cliExpect(t, ns, 0, "install "+v1+install+" --drift-policy Report --wait")
	before := len(env.Requests(t, testenv.Filter{Namespace: ns.Name, Resource: "secrets", Writes: true}))
	cliExpect(t, ns, 0, "diff --instance db", "0 to create, 0 to change, 0 to delete")
	changed := cliExpect(t, ns, 1, "diff --instance db --parameter-from-secret PASSWORD=given/new", "3 to change",
		"- password: (hidden", "+ value: db://app:(hidden", "+ kudo.dev/dependencies-hash", "!+ token", hidden, hiddenEncoded)
	cliExpect(t, ns, 1, "diff --instance db --plan backup", "+kind: Job")
	cliExpect(t, ns, 2, "diff --instance db -p SELECTOR=b", "spec.selector", "+ app: b")
	cliExpect(t, ns, 2, "diff "+v1+" --instance rival", "belongs to Instance.kudo.dev "+ns.Name+"/db", hidden)
	cliExpect(t, ns, 1, "diff --instance db "+cliPackage(t, cliSecretive("2.0.0")), "ConfigMap "+ns.Name+"/old would be pruned", "1 to delete")
	ns.Apply(testenv.ConfigMap("theirs", "x"))
	deleting := cliSecretive("3.0.0").Delete("drop", testenv.ConfigMap("old", "x"), testenv.ConfigMap("theirs", "x")).Plan("deploy", "app", "drop")
	cliExpect(t, ns, 1, "diff --instance db "+cliPackage(t, deleting), "theirs would not be deleted", "1 to delete")
	if after := len(env.Requests(t, testenv.Filter{Namespace: ns.Name, Resource: "secrets", Writes: true})); after != before {
		t.Errorf("diff wrote %d Secrets", after-before)
	}

	// What it foretold is what the controller does.
	cliExpect(t, ns, 0, "update --instance db --parameter-from-secret PASSWORD=given/new --wait")
	hash := ns.Kubectl("get", "deployment", "app", "-o", `jsonpath={.spec.template.metadata.annotations.kudo\.dev/dependencies-hash}`)
	if hash == "" || !strings.Contains(changed, hash) {
		t.Errorf("the pods got the hash %q, and diff showed:\n%s", hash, changed)
	}
	ns.Kubectl("patch", "configmap", "old", "-p", `{"data": {"value": "edited"}}`)
	cliExpect(t, ns, 1, "diff --instance db", "- value: edited\n+ value: x", "1 to change")
}

func TestCLITreeAndDiagnostics(t *testing.T) {
	t.Parallel()
	ns := cliNamespaceWithPasswords(t)
	ns.CreateVersion(cliWeb("1.0.0"))
	ns.CreateVersion(cliSecretive("1.0.0").Plan("deploy", "app", "dump", "web").
		Task("web", kudo.KudoOperatorTask, kudo.TaskSpec{KudoOperatorTaskSpec: kudo.KudoOperatorTaskSpec{Package: "web", OperatorVersion: "1.0.0"}}))
	cliExpect(t, ns, 0, "install db --in-cluster --instance db --parameter-from-secret PASSWORD=given/old --drift-policy Ignore --wait")
	cliExpect(t, ns, 0, "tree --instance db", "Instance/db Healthy InSync", "Deployment/app Healthy InSync", "Job/dump Healthy -",
		"└── Instance/db-web Healthy InSync\n └── ConfigMap/conf Healthy InSync")

	// A simulated pod has no log, so this shows only that the controller marks a run's Jobs as the CLI expects.
	if result := ns.TryCLI("plan", "logs", "--instance", "db"); !strings.Contains(result.Stderr, "Job dump") {
		t.Errorf("plan logs did not find the Job: %+v", result)
	}
	dir := filepath.Join(t.TempDir(), "diag")
	cliExpect(t, ns, 0, "diagnostics collect --instance db -O "+dir, "Saved")
	cliExpect(t, ns, 1, "diagnostics collect --instance db -O "+dir, "already exists")
	for name, want := range map[string]string{
		"tree.txt":                          "Secret/login",
		"errors.txt":                        "the controller's Deployment",
		"instances/db/events.txt":           "SuccessfulCreate",
		"instances/db/operatorversion.yaml": "name: db-1.0.0",
		"instances/db-web/instance.yaml":    "name: db-web",
		"instances/db/objects/secret/" + ns.Name + "/login.yaml":  "fixed: (hidden",
		"instances/db/objects/configmap/" + ns.Name + "/url.yaml": "db://app:(hidden",
	} {
		if text, err := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q (%v):\n%s", name, want, err, text)
		}
	}

	ns.Kubectl("patch", "secret", "login", "-p", `{"stringData": {"password": "hunter-three"}}`)
	ns.Kubectl("delete", "configmap", "url")
	cliExpect(t, ns, 0, "tree --instance db -o wide", "data.password changed by kubectl-patch", "ConfigMap/url Missing Drifted maintained", "!hunter")
	cliExpect(t, ns, 0, "tree --instance db -o json", `"driftedBy": [`)
}

func TestCLIDiffOfImmutableFields(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	ns.WaitComplete(ns.CreateInstance("db", ns.CreateVersion(testenv.Version("db", "1.0.0").Param("SIZE", "2Gi").Param("TEXT", "one").Apply("app",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen, annotations: {planwright.dev/replace: "true"}}, immutable: true, data: {value: "{{ .Params.TEXT }}"}}`,
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 0, serviceName: db, selector: {matchLabels: {app: db}},
		  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}},
		  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "{{ .Params.SIZE }}"}}}}]}}`,
	).Plan("deploy", "app"))))

	cliExpect(t, ns, 1, "diff --instance db -p TEXT=two", "frozen would be deleted and created again", "+ value: two")
	cliExpect(t, ns, 1, "diff --instance db -p SIZE=3Gi", "would have its claims expanded", "+ storage: 3Gi")
	cliExpect(t, ns, 2, "diff --instance db -p SIZE=1Gi", "cannot shrink from 2Gi to 1Gi")
}

// Without a webhook, a write's response says nothing of the run that it causes.
func TestCLIWithoutWebhook(t *testing.T) {
	ns := env.Namespace(t)
	env.Controller.Start(t, testenv.Launch{WithoutWebhook: true, Flags: []string{"--namespace", ns.Name}})
	version := cliWeb("1.0.0").Param("ON", "false").Toggle("extra", "ON", testenv.ConfigMap("extra", "x")).Plan("deploy", "conf", "extra")

	cliExpect(t, ns, 0, "install "+cliPackage(t, version)+" --instance web --wait", "Plan deploy [COMPLETE]")
	cliExpect(t, ns, 0, "update --instance web -p TEXT=two --dry-run", "Plan deploy would run.")
	cliExpect(t, ns, 0, "update --instance web -p TEXT=two --wait", "Plan deploy [COMPLETE]")
	cliValue(t, ns, "conf", "1.0.0 two")
	cliExpect(t, ns, 1, "update --instance web -p TXET=two", "refused: ")
	cliExpect(t, ns, 0, "update --instance web --drift-policy Report --wait", "!Plan")
	cliExpect(t, ns, 0, "plan trigger --instance web --name deploy --wait", "Plan deploy [COMPLETE]")
	cliExpect(t, ns, 1, "update --instance web -p ON=maybe --wait", "plan deploy failed at step main/extra")
	cliExpect(t, ns, 0, "rollback --instance web --wait", "Plan deploy [COMPLETE]")
	cliExpect(t, ns, 0, "uninstall --instance web --wait")
}
