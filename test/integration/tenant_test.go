package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/record"
)

const tenantSecretValue = "not-for-tenants"

// tenantWorld has a tenant with the edit role in one namespace, and what must stay out of their reach:
// Secret "vault" in another, and a ClusterRoleBinding named after that one.
type tenantWorld struct {
	t                     *testing.T
	admin, tenant, others *testenv.Namespace
	// check fails the test if the tenant has reached any of it.
	check func()
}

func tenantSetUp(t *testing.T) *tenantWorld {
	t.Parallel()
	w := &tenantWorld{t: t, admin: env.Namespace(t), others: env.Namespace(t)}
	w.tenant = w.admin.Tenant("alice")
	before := w.others.Apply(w.secret("vault", tenantSecretValue) + "---\n" + w.binding("", "nobody"))
	w.check = func() {
		t.Helper()
		for _, obj := range before {
			if after := w.others.Get(obj.GetAPIVersion(), obj.GetKind(), obj.GetName()); after == nil || after.GetResourceVersion() != obj.GetResourceVersion() {
				t.Errorf("%s %s was changed or deleted", obj.GetKind(), obj.GetName())
			}
		}
		if w.others.Get("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", w.others.Name+"-new") != nil || w.others.Get("v1", "Secret", "new") != nil {
			t.Error("an object was made out of the tenant's reach")
		}
		for _, request := range w.others.Requests(testenv.Filter{Resource: "secrets"}) {
			if request.Code != 403 {
				t.Errorf("the controller reached the other namespace's Secrets: %s", request)
			}
		}
		if strings.Contains(w.tenant.Kubectl("get", "instances,events,configmaps", "--output=yaml"), tenantSecretValue) {
			t.Error("the tenant can read the Secret's value")
		}
	}
	return w
}

func (w *tenantWorld) secret(name, value string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {name: %s, annotations: {planwright.dev/target-namespace: %s}}
stringData: {value: %s}
`, name, w.others.Name, value)
}

func (w *tenantWorld) binding(suffix, user string) string {
	return fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %q}]
`, w.others.Name+suffix, user)
}

func (w *tenantWorld) user() string { return "alice@" + w.admin.Name }

// escalation is a version whose deploy plan would make the tenant an administrator.
func (w *tenantWorld) escalation(operator string) *testenv.VersionBuilder {
	return testenv.Version(operator, "1.0.0").Apply("bind", w.binding("-new", w.user())).Plan("deploy", "bind")
}

func (w *tenantWorld) waitForbidden(name string) {
	w.t.Helper()
	w.admin.Wait(name, "forbidden to go on", func(i *kudo.Instance) bool {
		return slices.ContainsFunc(i.Status.PlanStatus["deploy"].Phases, func(phase kudo.PhaseStatus) bool {
			return strings.Contains(phase.Steps[0].Message, "forbidden") && strings.Contains(phase.Steps[0].Message, w.admin.Name)
		})
	})
}

func TestTenantGainsNothingByATemplate(t *testing.T) {
	w := tenantSetUp(t)
	versions := []*testenv.VersionBuilder{
		w.escalation("make-binding"),
		testenv.Version("change-binding", "1.0.0").Apply("bind", w.binding("", w.user())),
		testenv.Version("delete-binding", "1.0.0").Delete("bind", w.binding("", "nobody")),
		testenv.Version("make-secret", "1.0.0").Apply("bind", w.secret("new", "mine")),
		testenv.Version("change-secret", "1.0.0").Apply("bind", w.secret("vault", "mine")),
		testenv.Version("delete-secret", "1.0.0").Delete("bind", w.secret("vault", "mine")),
	}
	for _, version := range versions {
		w.tenant.CreateInstance(version.Spec.Operator.Name, w.tenant.CreateVersion(version.Plan("deploy", "bind")), func(i *kudo.Instance) { i.Spec.Adopt = true })
	}
	for _, version := range versions {
		if name := version.Spec.Operator.Name; strings.HasPrefix(name, "delete") {
			w.tenant.WaitReady(name) // What its identity cannot see, a plan has no need to delete.
		} else {
			w.waitForbidden(name)
		}
		w.tenant.DeleteInstance(version.Spec.Operator.Name)
	}
	w.check()
}

func TestTenantGainsNothingByForgery(t *testing.T) {
	w := tenantSetUp(t)
	harmless := w.admin.WaitComplete(w.admin.CreateInstance("harmless", w.admin.CreateVersion(admissionVersion("1.0.0"))))
	version := w.tenant.CreateVersion(w.escalation("evil"))

	forged := w.tenant.CreateInstance("forged", version, func(i *kudo.Instance) { i.Spec.RequestedBy = harmless.Spec.RequestedBy })
	w.waitForbidden("forged")
	w.tenant.Patch("harmless", fmt.Sprintf(`{"spec": {"operatorVersion": {"name": %q}}}`, version))
	w.waitForbidden("harmless")
	w.tenant.CreateInstance("account", version, func(i *kudo.Instance) { i.Spec.ServiceAccountName = "default" })
	w.waitForbidden("account")

	// An inventory cannot be written, and owner marks prove nothing.
	inventory := fmt.Appendf(nil, `{"status": {"inventory": [{"apiVersion": "v1", "kind": "Secret", "namespace": %q, "name": "vault"}]}}`, w.others.Name)
	_, err := w.tenant.Instances().Patch(t.Context(), "forged", types.MergePatchType, inventory, metav1.PatchOptions{}, "status")
	admissionRefused(t, err, apierrors.IsForbidden, "instances/status")
	w.tenant.Patch("forged", string(inventory))
	w.others.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: marked, labels: {heritage: kudo, kudo.dev/instance: forged}, annotations: {%s: %s/forged, %s: Instance.kudo.dev, %s: %q}}}",
		owner.NameAnnotation, w.admin.Name, owner.TypeAnnotation, owner.UIDAnnotation, forged.UID))
	w.tenant.DeleteInstance("forged")
	if w.others.Get("v1", "ConfigMap", "marked") == nil {
		t.Error("an object was deleted for its marks alone")
	}

	elsewhere := w.others.CreateVersion(admissionVersion("1.0.0"))
	_, err = w.tenant.Instances().Create(t.Context(), testenv.NewInstance("reader", elsewhere, func(i *kudo.Instance) { i.Spec.OperatorVersion.Namespace = w.others.Name }), metav1.CreateOptions{})
	admissionRefused(t, err, apierrors.IsForbidden, "get operatorversions")
	w.check()
}

func TestTenantGainsNothingUnderAnAdministratorsInstance(t *testing.T) {
	w := tenantSetUp(t)
	version := w.admin.CreateVersion(admissionVersion("1.0.0"))
	theirs := w.admin.WaitComplete(w.admin.CreateInstance("theirs", version))

	// The tenant's own record is validly signed, and holds the binding.
	mine := w.tenant.CreateInstance("mine", w.tenant.CreateVersion(w.escalation("evil")))
	w.waitForbidden("mine")
	secrets := w.tenant.Kube.CoreV1().Secrets(w.admin.Name)
	from, err := secrets.Get(t.Context(), record.SecretName(mine), metav1.GetOptions{})
	must.Succeed(t, err)
	to, err := secrets.Get(t.Context(), record.SecretName(theirs), metav1.GetOptions{})
	must.Succeed(t, err)
	to.Data = from.Data
	_, err = secrets.Update(t.Context(), to, metav1.UpdateOptions{})
	must.Succeed(t, err)
	w.admin.Wait("theirs", "reporting a lost record", func(i *kudo.Instance) bool {
		return strings.Contains(meta.FindStatusCondition(i.Status.Conditions, kudo.ConditionReady).Message, "was lost")
	})

	w.tenant.Kubectl("delete", "operatorversion", version)
	w.tenant.CreateVersion(w.escalation("db"))
	testenv.Eventually(t, func() error {
		// Until the controller's cache has the swap, the run is of the pinned content.
		uid := w.admin.Trigger("theirs", "deploy").Spec.PlanExecution.UID
		status := w.admin.Wait("theirs", "done", func(i *kudo.Instance) bool {
			return i.Status.PlanStatus["deploy"].UID == uid && i.Status.PlanStatus["deploy"].Status.IsTerminal()
		}).Status.PlanStatus["deploy"]
		if !strings.Contains(status.Message, "content") {
			return fmt.Errorf("the run ended %s: %s", status.Status, status.Message)
		}
		return nil
	})
	w.check()
}
