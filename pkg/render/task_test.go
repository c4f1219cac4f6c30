package render

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"planwright.dev/planwright/internal/nested"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

const pipePod = `
apiVersion: v1
kind: Pod
spec:
  volumes: [{name: shared, emptyDir: {}}]
  initContainers:
  - {name: init, image: openssl, args: [-days, 365], volumeMounts: [{name: shared, mountPath: /out}]}
`

func piping(t *testing.T, pod, pipes string) (*Plan, error) {
	t.Helper()
	return Compile(version(t, `tasks:
- {name: Gen-Cert, kind: Pipe, spec: {pod: pod.yaml, pipe: [`+pipes+`]}}
- {name: app, kind: Apply, spec: {resources: [a.yaml]}}`,
		texts{"pod.yaml": pod, "a.yaml": configMap("a", "data: {{ toJson .Pipes }}")})).Plan("deploy", input(nil))
}

func TestPipe(t *testing.T) {
	plan, err := piping(t, pipePod, `{file: /out/tls/key.pem, kind: Secret, key: TLS_key}, {envFile: /out/env, kind: ConfigMap, key: env}`)
	if err != nil {
		t.Fatal(err)
	}
	task, pod := firstTask(plan), firstManifest(plan)
	got := names([]Object{task.Objects[0], task.Artifacts[0].Object, task.Artifacts[1].Object})
	if want := "db.deploy.main.all.gencert.pipepod db.deploy.main.all.gencert.tlskey db.deploy.main.all.gencert.env"; got != want {
		t.Errorf("the names are %s", got)
	}
	if task.Action != ActionPipe || nested.Map(pod, "metadata", "annotations")["kudo.dev/pipepod"] != "true" {
		t.Errorf("got %+v", task)
	}
	wantYAML(t, nested.Map(pod, "spec"), `
restartPolicy: OnFailure
volumes: [{name: shared, emptyDir: {}}]
initContainers: [{name: init, image: openssl, args: [-days, "365"], volumeMounts: [{name: shared, mountPath: /out}]}]
containers:
- {name: waiter, image: busybox, imagePullPolicy: IfNotPresent, command: [/bin/sh, -c], args: ["`+waiterScript+`"], volumeMounts: [{name: shared, mountPath: /out}]}`)
	wantYAML(t, nested.Map(plan.Phases[0].Steps[0].Tasks[1].Objects[0].Manifest, "data"),
		`{TLS_key: db.deploy.main.all.gencert.tlskey, env: db.deploy.main.all.gencert.env}`)
}

func TestTheWaiterRunsAsTheWriter(t *testing.T) {
	const settings = "securityContext: {runAsUser: 7, allowPrivilegeEscalation: false}, resources: {limits: {cpu: 1}}"
	plan, err := piping(t, strings.Replace(pipePod, "image: openssl", settings, 1), `{file: /out/a, kind: Secret, key: a}`)
	if err != nil {
		t.Fatal(err)
	}
	waiter := nested.Maps(nested.Map(firstManifest(plan), "spec"), "containers")[0]
	wantYAML(t, map[string]any{"securityContext": waiter["securityContext"], "resources": waiter["resources"]}, "{"+settings+"}")
}

func TestFaultyPipes(t *testing.T) {
	const good = `{file: /out/a, kind: Secret, key: a}`
	for _, c := range []struct{ pod, pipes, want string }{
		{pipePod, `{file: /out/a, kind: Secret, key: "a b"}`, "must consist of letters"},
		{pipePod, `{file: /out/a, envFile: /out/b, kind: Secret, key: a}`, "either file or envFile"},
		{pipePod, `{file: /out/a, kind: Pod, key: a}`, "Secret or ConfigMap"},
		{pipePod, `{file: "/out/a b", kind: Secret, key: a}`, "becomes a key"},
		{pipePod, `{file: /out/../a, kind: Secret, key: a}`, "must be under /out/"},
		{pipePod, `{file: /outside/a, kind: Secret, key: a}`, "must be under /out/"},
		{pipePod, good + "," + good, `pipe key "a" is used twice`},
		{pipePod, good + `, {file: /out/b, kind: Secret, key: A_}`, "give the same name"},
		{configMap("a", ""), good, "exactly one Pod"},
		{pipePod + "  containers: [{name: c}]", good, "no containers"},
		{pipePod + "  - {name: second}", good, "exactly one init container"},
		{pipePod + "  restartPolicy: Never", good, "OnFailure or unset"},
		{strings.Replace(pipePod, "emptyDir", "secret", 1), good, "exactly one emptyDir"},
		{strings.Replace(pipePod, "shared", "other", 1), good, `must mount volume "other"`},
	} {
		_, err := piping(t, c.pod, c.pipes)
		wantError(t, err, c.want)
	}
}

func TestFill(t *testing.T) {
	artifact := func(kind string, env bool) Artifact {
		return Artifact{Path: "/out/f", Env: env, Object: Object{Manifest: map[string]any{"kind": kind, "apiVersion": "v1"}}}
	}
	for _, c := range []struct {
		artifact      Artifact
		content, want string
	}{
		{artifact("Secret", false), "\xff\r\n", "data: {f: /w0K}"},
		{artifact("ConfigMap", false), "", `binaryData: {f: ""}`},
		{artifact("Secret", true), "A=hi", "data: {A: aGk=}"},
		{artifact("ConfigMap", true), "\ufeff# c\r\n\r\n  A='x=y' \r\nB=", `data: {A: "'x=y' ", B: ""}`},
	} {
		got, err := c.artifact.Fill([]byte(c.content))
		if err != nil || len(c.artifact.Object.Manifest) != 2 {
			t.Fatalf("got %v, and the artifact is now %v", err, c.artifact)
		}
		wantYAML(t, got, "apiVersion: v1\nkind: "+nested.String(got, "kind")+"\n"+c.want)
	}
	for content, want := range map[string]string{
		"A=1\n" + secretValue:                   "file /out/f: line 2 is not KEY=VALUE",
		"export A=" + secretValue:               "line 1: the key must",
		"A=\xff" + secretValue:                  "not UTF-8",
		strings.Repeat("a", MaxPipeFileBytes+1): "larger than the 1 MiB",
	} {
		_, err := artifact("Secret", true).Fill([]byte(content))
		wantError(t, err, want)
	}
}

func TestChild(t *testing.T) {
	ov := version(t, `
parameters: [{name: P}]
tasks:
- {name: zk, kind: KudoOperator, spec: {package: zk, appVersion: "3.9", operatorVersion: 0.3.0, parameterFile: zk.yaml}}
- {name: named, kind: KudoOperator, spec: {package: zk, operatorVersion: 0.3.0, instanceName: fixed}}`,
		texts{"zk.yaml": "OWNER: {{ .Name }}\nSIZE: 1000000\nVERSION: 1.10\nP: {{ .Params.P }}"})
	tasks := deploy(t, ov, input(texts{"P": "[a]"})).Phases[0].Steps[0].Tasks
	child := tasks[0].Objects[0].Manifest
	wantYAML(t, nested.Map(child, "spec"), `{operatorVersion: {name: zk-3.9-0.3.0}, parameters: {OWNER: db, SIZE: "1000000", VERSION: "1.10", P: "- a\n"}}`)
	wantYAML(t, nested.Map(child, "metadata", "labels"), `{heritage: kudo, kudo.dev/operator: zk, kudo.dev/instance: db}`)
	if got := names(append(tasks[0].Objects, tasks[1].Objects...)); got != "db-zk fixed" || child["kind"] != "Instance" {
		t.Errorf("got %s, of kind %s", got, child["kind"])
	}

	for value, want := range map[string]string{"": `line 4: parameter "P" has a null value`, "*" + secretValue: "line 4: a value starts with *"} {
		_, err := Compile(ov).Plan("deploy", input(texts{"P": value}))
		wantError(t, err, "the output of template zk.yaml: "+want)
	}

	ov.Namespace = "catalog"
	wantYAML(t, nested.Map(firstManifest(deploy(t, ov, input(texts{"P": "p"}))), "spec", "operatorVersion"), `{name: zk-3.9-0.3.0, namespace: catalog}`)
}

func nodePool(t *testing.T) *Package {
	t.Helper()
	return Compile(version(t, `
parameters: [{name: OS, default: ubuntu}, {name: VERSION, default: 1.34.1}, {name: TOKEN, default: abcdef.0123456789abcdef}]
tasks:
- {name: machines, kind: Apply, spec: {resources: [machines.yaml]}}
- {name: data, kind: UserData, spec: {profile: "osp-{{ .Params.OS }}", values: values.yaml, secretName: "{{ .Name }}-{{ .Fingerprint }}"}}`, texts{
		"machines.yaml": configMap(`{{ userDataSecret "data" }}`, ""),
		"values.yaml": `
kubeVersion: {{ .Params.VERSION }}
serverURL: https://api.example:6443
token: {{ .Params.TOKEN }}
caCertHash: sha256:{{ repeat 64 "a" }}
clusterName: edge`,
	}))
}

func TestUserData(t *testing.T) {
	p := nodePool(t)
	render := func(given texts) map[string]any {
		t.Helper()
		plan, err := p.Plan("deploy", input(given))
		if err != nil {
			t.Fatal(err)
		}
		tasks := plan.Phases[0].Steps[0].Tasks
		if names(tasks[0].Objects) != names(tasks[1].Objects) || len(plan.Profiles) != 1 || plan.Profiles[0].Digest == "" {
			t.Errorf("the machines name %s, the Secret is %s, the profiles are %v", names(tasks[0].Objects), names(tasks[1].Objects), plan.Profiles)
		}
		return tasks[1].Objects[0].Manifest
	}
	for os, want := range map[string]struct{ format, start string }{"ubuntu": {"cloud-config", "#cloud-config\n"}, "flatcar": {"ignition", "{"}} {
		secret := render(texts{"OS": os})
		entry := func(key string) string {
			content, _ := base64.StdEncoding.DecodeString(nested.String(nested.Map(secret, "data"), key))
			return string(content)
		}
		// Cluster API reads value and format. KubeVirt and Metal3 read userData.
		if entry("format") != want.format || !strings.HasPrefix(entry("value"), want.start) || entry("userData") != entry("value") {
			t.Errorf("%s: the format is %q, and the value starts %.30q", os, entry("format"), entry("value"))
		}
		if labels := nested.Map(secret, "metadata", "labels"); secret["type"] != "cluster.x-k8s.io/secret" || labels["cluster.x-k8s.io/cluster-name"] != "edge" {
			t.Errorf("%s: the type is %v, and the labels are %v", os, secret["type"], labels)
		}
	}
	name := func(given texts) string { return nested.String(nested.Map(render(given), "metadata"), "name") }
	first, rotated, upgraded := name(nil), name(texts{"TOKEN": "zzzzzz.0123456789abcdef"}), name(texts{"VERSION": "1.34.2"})
	if first != rotated || first == upgraded {
		t.Errorf("the name is %s, with a new token %s, and with a new version %s", first, rotated, upgraded)
	}
}

func TestFaultyUserData(t *testing.T) {
	for _, c := range []struct {
		given texts
		want  string
	}{{texts{"OS": "plan9"}, "profile osp-plan9"}, {texts{"OS": "A B"}, "spec.profile must render"}, {texts{"TOKEN": secretValue}, "token"}} {
		_, err := nodePool(t).Plan("deploy", input(c.given))
		wantError(t, err, c.want)
	}

	failure, in := errors.New("timeout"), input(nil)
	in.Profile = func(string) (*planwright.OperatingSystemProfile, error) { return nil, failure }
	if _, err := nodePool(t).Plan("deploy", in); !errors.Is(err, failure) {
		t.Errorf("the lookup's error was lost: %v", err)
	}

	ov := nodePool(t).version
	ov.Spec.Templates["values.yaml"] = `{{ userDataSecret "data" }}`
	_, err := Compile(ov).Plan("deploy", input(nil))
	wantError(t, err, "own templates cannot call it")
	_, err = Compile(applying(t, `{{ userDataSecret "app" }}`)).Plan("deploy", input(nil))
	wantError(t, err, "must name a UserData task")
}
