package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/internal/userdatatest"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/userdata"
)

const profileAPI, profileKind = "planwright.dev/v1alpha1", "OperatingSystemProfile"

// profileManifest is a profile that is named after the test's namespace, and writes one file.
func profileManifest(version, template string) string {
	return fmt.Sprintf(`
apiVersion: planwright.dev/v1alpha1
kind: OperatingSystemProfile
metadata: {name: $NAMESPACE}
spec:
  osName: debian
  version: %s
  provisioningConfig:
    files: [{path: /file, content: {inline: {data: %q}}}]`, version, template)
}

// profileHealed waits until a default has its embedded spec.
func profileHealed(t *testing.T, name string) (live *planwright.OperatingSystemProfile) {
	t.Helper()
	testenv.Eventually(t, func() (err error) {
		live, err = env.Kudo.PlanwrightV1alpha1().OperatingSystemProfiles().Get(t.Context(), name, metav1.GetOptions{})
		if err == nil && !userdata.MatchesDefault(live) {
			return fmt.Errorf("%s differs from the embedded profile", name)
		}
		return err
	})
	return live
}

// profileWrites lists the controller's successful writes of profiles.
func profileWrites(t *testing.T, since time.Time) []string {
	t.Helper()
	var writes []string
	for _, r := range env.Requests(t, testenv.Filter{User: testenv.ControllerUser, Resource: "operatingsystemprofiles", Writes: true, Since: since}) {
		if r.Code < 300 {
			writes = append(writes, r.Verb+" "+r.Name)
		}
	}
	return writes
}

func profileUserData(t *testing.T, ns *testenv.Namespace, name string) userdatatest.Machine {
	t.Helper()
	secret, err := ns.Kube.CoreV1().Secrets(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return userdatatest.Read(t, secret.Data["value"])
}

// This is the only parallel test that changes a default, and it leaves osp-ubuntu to the others.
func TestProfileDefaultsHealThemselves(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	for _, profile := range userdata.Defaults() {
		profileHealed(t, profile.Name)
	}
	start := time.Now()
	custom := ns.Apply(profileManifest("v1.0.0", "mine"))[0]

	edit := ns.TryKubectl("patch", "osp", "osp-debian", "--type=merge", "-p",
		`{"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}, "spec": {"provisioningConfig": {"files": [{"path": "/edited"}]}}}`)
	if edit.ExitCode != 0 || !strings.Contains(edit.Stderr, "will be reverted") {
		t.Fatalf("the edit gave %+v", edit)
	}
	if healed := profileHealed(t, "osp-debian"); healed.Labels["team"] != "a" || healed.Annotations["note"] != "b" {
		t.Errorf("the revert lost metadata: %v %v", healed.Labels, healed.Annotations)
	}
	ns.Kubectl("patch", "osp", "osp-rockylinux", "--type=merge", "-p", `{"spec": {"version": "v99.0.0"}}`)
	profileHealed(t, "osp-rockylinux")
	ns.Kubectl("label", "--overwrite", "osp", "osp-rockylinux", "team=a")
	// One worker takes events in order, so once this is undone it has seen all of the above.
	ns.Kubectl("delete", "osp", "osp-flatcar", "--wait=false")
	profileHealed(t, "osp-flatcar")

	if got, want := strings.Join(profileWrites(t, start), ", "), "update osp-debian, update osp-rockylinux, create osp-flatcar"; got != want {
		t.Errorf("the controller's writes are %q, want %q", got, want)
	}
	if live := ns.Get(profileAPI, profileKind, ns.Name); live.GetResourceVersion() != custom.GetResourceVersion() {
		t.Errorf("the custom profile changed: %v", live)
	}
}

func TestProfileDefaultsCanBeTurnedOff(t *testing.T) {
	ns := env.Namespace(t)
	profiles := env.Kudo.PlanwrightV1alpha1().OperatingSystemProfiles()
	for _, profile := range userdata.Defaults() {
		profileHealed(t, profile.Name)
	}
	env.Controller.Start(t, testenv.Launch{Flags: []string{"--default-profiles=false"}})
	start := time.Now()
	if _, err := profiles.Patch(t.Context(), "osp-debian", types.MergePatchType, []byte(`{"spec": {"osVersion": "13"}}`), metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	ns.Kubectl("delete", "osp", "osp-flatcar", "--wait=false")
	// A whole run gives a profile controller, if there were one, time to act.
	ns.WaitComplete(ns.CreateInstance("busy", ns.CreateVersion(testenv.Version("busy", "1.0.0").Apply("a", testenv.ConfigMap("a", "b")).Plan("deploy", "a"))))
	if writes := profileWrites(t, start); len(writes) > 0 {
		t.Fatalf("with the defaults off, the controller wrote %q", writes)
	}

	// No event tells of the missing one, and the edited one has the embedded version.
	env.Controller.Start(t, testenv.Launch{})
	profileHealed(t, "osp-debian")
	profileHealed(t, "osp-flatcar")
	if writes := profileWrites(t, start); len(writes) != 2 {
		t.Errorf("a start with two faulty defaults wrote %q", writes)
	}
}

func TestProfileDefaultsAreWrittenOnlyByTheLeader(t *testing.T) {
	ns := env.Namespace(t)
	flags := []string{"--leader-elect"}
	env.Controller.Start(t, testenv.Launch{Flags: flags})
	heal := func() {
		t.Helper()
		ns.Kubectl("delete", "osp", "osp-flatcar", "--wait=false")
		profileHealed(t, "osp-flatcar")
	}
	profileHealed(t, "osp-flatcar")
	heal() // Now the first controller holds the lease.

	user := authenticationv1.UserInfo{Username: "standby@" + ns.Name, Groups: []string{"system:masters"}}
	standby := env.Controller.StartReplica(t, testenv.Launch{Flags: flags, Kubeconfig: env.Login(t, user).Kubeconfig})
	if err := standby.AwaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	byStandby := testenv.Filter{User: user.Username, Resource: "operatingsystemprofiles", Writes: true}
	heal()
	if writes := env.Requests(t, byStandby); len(writes) > 0 {
		t.Errorf("the standby wrote %v", writes)
	}

	env.Controller.Stop(t)
	heal()
	if writes := env.Requests(t, byStandby); len(writes) == 0 {
		t.Error("the audit log shows no write by the new leader")
	}
	if err := standby.Stop(); err != nil {
		t.Error(err)
	}
}

func TestProfileAdmission(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	for _, step := range []struct{ version, template, refusal string }{
		{"v1.0.0", "{{ if }}", "/file"},
		{"one", "a", "semantic version"},
		{"v1.0.0", "a", ""},
		{"v1.0.0", "b", "must be higher than v1.0.0"},
		{"v0.9.0", "b", "must be higher than v1.0.0"},
		{"v1.0.1", "{{ unknown }}", "unknown"},
		{"v1.0.1", "b", ""},
	} {
		_, err := ns.TryApply(profileManifest(step.version, step.template))
		if (err == nil) != (step.refusal == "") || err != nil && !strings.Contains(err.Error(), step.refusal) {
			t.Fatalf("%+v gave %v", step, err)
		}
	}
	ns.Kubectl("label", "osp", ns.Name, "team=a")
	if list := ns.CLI("profile", "list"); !strings.Contains(list, ns.Name) {
		t.Errorf("the list lacks the profile:\n%s", list)
	}
}

func TestProfileChangeShowsAtOnceAndIsTakenAtTheNextRun(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	const text = "it's \"a\"\n$(pwd) {{ .Token }}"
	ns.Apply(profileManifest("v1.0.0", "first {{ .Extra.text }}"))
	version := ns.CreateVersion(testenv.Version("nodes", "1.0.0").Param("PROFILE", ns.Name).Param("TEXT", text).
		Template("values.yaml", userdatatest.Values+"extra: {text: {{ toJson .Params.TEXT }} }").
		Task("user-data", kudo.UserDataTask, kudo.TaskSpec{UserDataTaskSpec: kudo.UserDataTaskSpec{
			Profile: "{{ .Params.PROFILE }}", Values: "values.yaml", SecretName: "{{ .Name }}",
		}}).Plan("deploy", "user-data"))
	wantFile := func(when, want string) {
		t.Helper()
		if got := profileUserData(t, ns, "user").Files["/file"].Content; got != want+text {
			t.Fatalf("%s the file holds %q, want %q", when, got, want+text)
		}
	}
	outdated := func(i *kudo.Instance) bool {
		return meta.FindStatusCondition(i.Status.Conditions, kudo.ConditionProfileOutdated) != nil
	}
	profileHealed(t, "osp-ubuntu")
	ns.WaitComplete(ns.CreateInstance("bystander", version, testenv.WithParam("PROFILE", "osp-ubuntu")))
	first := ns.WaitComplete(ns.CreateInstance("user", version))
	if uses := first.Status.Profiles; len(uses) != 1 || uses[0].Name != ns.Name || outdated(first) {
		t.Fatalf("the status is %+v", first.Status)
	}
	wantFile("at first", "first ")

	ns.Apply(profileManifest("v1.1.0", "second {{ .Extra.text }}"))
	ns.WaitCondition("user", kudo.ConditionProfileOutdated, metav1.ConditionTrue, "")
	ns.Kubectl("delete", "secret", "user", "--wait=false")
	ns.WaitObject("v1", "Secret", "user")
	wantFile("after a repair", "first ")
	if outdated(ns.Instance("bystander")) {
		t.Error("an Instance of another profile is outdated")
	}

	second := ns.WaitComplete(ns.Trigger("user", "deploy"))
	wantFile("after a run", "second ")
	if outdated(second) || second.Status.Profiles[0].Digest == first.Status.Profiles[0].Digest {
		t.Errorf("after a run the status is %+v", second.Status)
	}

	ns.Kubectl("delete", "osp", ns.Name)
	ns.WaitCondition("user", kudo.ConditionProfileOutdated, metav1.ConditionTrue, "")
	wantFile("without the profile", "second ")
}
