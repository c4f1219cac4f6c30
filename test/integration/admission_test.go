package integration

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/pkg/admission"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/plan"
)

// admissionVersion has parameters X and Y with plans of their own, and a plan "hold" that waits for approval.
func admissionVersion(version string) *testenv.VersionBuilder {
	return testenv.Version("db", version).Param("VALUE", "first").
		Parameter(kudo.Parameter{Name: "X", Trigger: "x"}).Parameter(kudo.Parameter{Name: "Y", Trigger: "y"}).
		Parameter(kudo.Parameter{Name: "FORMAT", Immutable: new(true), Default: new(version)}).
		Apply("config", testenv.ConfigMap("{{ .Name }}", "{{ .Params.VALUE }}")).
		Plan("deploy", "config").Plan("x", "config").Plan("y", "config").Plan("hold", "config").
		EditPlan("hold", func(p *kudo.Plan) { p.Phases[0].Steps[0].Approval = true })
}

func admissionRefused(t *testing.T, err error, is func(error) bool, text string) {
	t.Helper()
	if !is(err) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want a refusal with %q", err, text)
	}
}

func admissionParameter(name, value string) string {
	return fmt.Sprintf(`{"spec": {"parameters": {%q: %q}}}`, name, value)
}

// admissionKubectl runs kubectl on a manifest, and returns all that it printed.
func admissionKubectl(t *testing.T, ns *testenv.Namespace, manifest string, code int, args ...string) string {
	t.Helper()
	path := t.TempDir() + "/manifest.yaml"
	must.Succeed(t, os.WriteFile(path, []byte(manifest), 0o600))
	result := ns.TryKubectl(append(args, "--filename", path)...)
	if result.ExitCode != code {
		t.Fatalf("kubectl %q: %+v", args, result)
	}
	return result.Stdout + result.Stderr
}

const admissionManifest = `apiVersion: kudo.dev/v1beta1
kind: Instance
metadata: {name: db}
spec:
  operatorVersion: {name: db-1.0.0}
  parameters: {VALUE: %s}
`

func TestAdmissionKeepsWhatGitOpsToolsOmit(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.CreateVersion(admissionVersion("1.0.0"))
	manifest := fmt.Sprintf(admissionManifest, "a")
	ns.Apply(manifest)
	ns.WaitReady("db")
	before := ns.Trigger("db", "hold")

	admissionKubectl(t, ns, manifest, 0, "apply")
	admissionKubectl(t, ns, manifest, 0, "replace")
	ns.Apply(manifest)
	if after := ns.Instance("db"); after.Generation != before.Generation || plan.MarksOf(after) != plan.MarksOf(before) {
		t.Errorf("the Instance went from %+v to %+v", before, after)
	}

	_, err := ns.TryApply(fmt.Sprintf(admissionManifest, "b"))
	admissionRefused(t, err, apierrors.IsConflict, `while plan "hold"`)
	if printed := admissionKubectl(t, ns, fmt.Sprintf(admissionManifest, "3"), 1, "apply"); !strings.Contains(printed, "in quotes") {
		t.Errorf("an unquoted number gave: %s", printed)
	}
	if printed := admissionKubectl(t, ns, manifest+"  schedules: [{plan: x, cron: '@daily'}]\n", 1, "apply"); !strings.Contains(printed, "set spec.serviceAccountName") {
		t.Errorf("kubectl hides the refusal: %s", printed)
	}
	done := ns.WaitComplete(ns.Patch("db", `{"spec": {"planExecution": {"approvals": [{"step": "main/config", "by": "somebody else"}]}}}`))
	if got := done.Status.History[0].Approvals; len(got) != 1 || got[0].By != "admin" {
		t.Errorf("the approvals are %+v", got)
	}
}

func TestAdmissionLeavesAnOutdatedUpdateItsConflict(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	outdated := ns.WaitComplete(ns.CreateInstance("db", ns.CreateVersion(admissionVersion("1.0.0"))))
	current := ns.WaitComplete(ns.Patch("db", admissionParameter("X", "1")))

	// Against the current spec this looks like a change of X and Y, which would be refused for good.
	outdated.Spec.Parameters["Y"] = "1"
	_, err := ns.Instances().Update(t.Context(), outdated, metav1.UpdateOptions{})
	admissionRefused(t, err, apierrors.IsConflict, "the object has been modified")
	if after := ns.Instance("db"); after.Generation != current.Generation {
		t.Errorf("the Instance became %+v", after)
	}
}

func TestAdmissionUnderDryRunAndGenerateName(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	instance := testenv.NewInstance("", ns.CreateVersion(admissionVersion("1.0.0")), func(i *kudo.Instance) { i.GenerateName = "db-" })
	created, err := ns.Instances().Create(t.Context(), instance, metav1.CreateOptions{})
	must.Succeed(t, err)
	before := ns.WaitComplete(created)

	rehearsed, err := ns.Instances().Patch(t.Context(), created.Name, types.MergePatchType, []byte(admissionParameter("X", "1")), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	must.Succeed(t, err)
	if after := ns.Instance(created.Name); rehearsed.Spec.PlanExecution.PlanName != "x" || after.Generation != before.Generation {
		t.Errorf("the dry run answered %+v, and left %+v", rehearsed.Spec, after.Spec)
	}
}

// Another webhook edits the spec, as a policy engine may. It is named after the test, and so runs after ours.
func TestReinvokedAdmissionSignsAnotherWebhooksEdit(t *testing.T) {
	w := resourceSetUp(t)
	w.WaitComplete(w.CreateInstance("db", w.CreateVersion(admissionVersion("1.0.0"))))
	w.admit("instances", func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		response := admissionv1.AdmissionResponse{Allowed: true}
		if request.UserInfo.Username != identity.Bookkeeper {
			response.PatchType, response.Patch = new(admissionv1.PatchTypeJSONPatch), []byte(`[{"op": "add", "path": "/spec/parameters/VALUE", "value": "policy"}]`)
		}
		return response
	})
	testenv.Eventually(t, func() error {
		rehearsed, err := w.Instances().Update(t.Context(), w.Instance("db"), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && rehearsed.Spec.Parameters["VALUE"] == "" {
			return errResourceNoWebhook
		}
		return err
	})

	if history := w.WaitComplete(w.Patch("db", admissionParameter("X", "1"))).Status.History; len(history) != 2 || history[0].Plan != "x" {
		t.Errorf("the runs are %+v", history)
	}
	cliValue(t, w.Namespace, "db", "policy")
}

func TestAdmissionChecksVersions(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	versions := ns.Kudo.KudoV1beta1().OperatorVersions(ns.Name)
	_, err := versions.Create(t.Context(), admissionVersion("1.0.0").Template("config.yaml", "a: b\n{{ end }}").OperatorVersion, metav1.CreateOptions{})
	admissionRefused(t, err, apierrors.IsInvalid, "config.yaml:2")

	name := ns.CreateVersion(admissionVersion("1.0.0"))
	_, err = versions.Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec": {"appVersion": "2"}}`), metav1.PatchOptions{})
	admissionRefused(t, err, apierrors.IsInvalid, "immutable")
	ns.Kubectl("label", "operatorversion", name, "a=b")
}

func TestAdmissionWhileTheControllerIsDown(t *testing.T) {
	ns := env.Namespace(t)
	version := ns.CreateVersion(admissionVersion("1.0.0").Plan("cleanup", "config"))
	ns.WaitComplete(ns.CreateInstance("doomed", version))
	ns.WaitComplete(ns.CreateInstance("db", version))
	tenant := ns.Tenant("alice")

	env.Controller.Kill(t)
	for _, patch := range []string{admissionParameter("X", "1"), `{"metadata": {"annotations": {"planwright.dev/origin": "forged/line"}}}`, `{"metadata": {"annotations": null}}`} {
		_, err := ns.TryPatch("db", patch)
		admissionRefused(t, err, apierrors.IsInternalError, "failed calling webhook")
	}
	must.Succeed(t, ns.Instances().Delete(t.Context(), "doomed", metav1.DeleteOptions{}))
	ns.Patch("doomed", `{"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}, "finalizers": null}}`)
	ns.WaitGone("kudo.dev/v1beta1", "Instance", "doomed")

	// With no webhook registered, the tenant can write anything, and keep the administrator's name on it.
	must.Succeed(t, admission.Unregister(t.Context(), env.Kube))
	testenv.Eventually(t, func() error {
		_, err := tenant.TryPatch("db", `{"spec": {"parameters": {"VALUE": "unseen"}, "planExecution": {"planName": "deploy", "uid": "mine"}}}`)
		return err
	})
	env.Controller.Start(t, testenv.Launch{})
	ns.WaitCondition("db", kudo.ConditionReady, metav1.ConditionFalse, kudo.ReasonNotAdmitted)
	cliValue(t, ns, "db", "first")

	done := ns.WaitComplete(tenant.Patch("db", `{"spec": {"driftPolicy": "Report"}}`))
	if got := done.Status.History[0].RequestedBy; !strings.HasPrefix(got, "alice@") {
		t.Errorf("the unseen edit ran as %s", got)
	}
	cliValue(t, ns, "db", "unseen")
}

func TestAdmissionRepairsItsCertificate(t *testing.T) {
	configurations, secrets := env.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations(), env.Kube.CoreV1().Secrets(identity.SystemNamespace)
	before, err := secrets.Get(t.Context(), admission.CertificateSecret, metav1.GetOptions{})
	must.Succeed(t, err)
	must.Succeed(t, secrets.Delete(t.Context(), admission.CertificateSecret, metav1.DeleteOptions{}))
	_, err = configurations.Patch(t.Context(), admission.ConfigurationName, types.JSONPatchType, []byte(`[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]`), metav1.PatchOptions{})
	must.Succeed(t, err)

	testenv.Eventually(t, func() error {
		after, secretErr := secrets.Get(t.Context(), admission.CertificateSecret, metav1.GetOptions{})
		configuration, err := configurations.Get(t.Context(), admission.ConfigurationName, metav1.GetOptions{})
		if err := errors.Join(secretErr, err); err != nil {
			return err
		}
		if want := before.Data[corev1.TLSCertKey]; !slices.Equal(after.Data[corev1.TLSCertKey], want) || !slices.Equal(configuration.Webhooks[0].ClientConfig.CABundle, want) {
			return errors.New("the certificate is not back")
		}
		return admission.Probe(t.Context(), env.Kudo, metav1.NamespaceDefault)
	})
}
