package integration

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/pkg/identity"
)

func TestRolesGrantWhatIsNeededAndNoMore(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	for _, role := range []string{"view", "edit", "admin"} {
		ns.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: User, name: holder-of-%[1]s}]`, role))
	}
	status := []string{"update instances.kudo.dev/status", "patch instances.kudo.dev/status"}
	editing := []string{"get instances.kudo.dev", "create instances.kudo.dev", "patch instances.kudo.dev", "delete instances.kudo.dev", "create operatorversions.kudo.dev", "create operators.kudo.dev"}
	for _, row := range []struct {
		user        string
		may, mayNot []string
	}{
		{"holder-of-view", []string{"list instances.kudo.dev", "get operatorversions.kudo.dev"}, append(status, editing[1:]...)},
		{"holder-of-edit", editing, status},
		{"holder-of-admin", editing, status},
		{identity.Bookkeeper, append(status, "watch widgets.example.com", "delete widgets.example.com", "impersonate serviceaccounts", "patch statefulsets.apps"), []string{
			"create deployments.apps", "patch deployments.apps", "create statefulsets.apps", "create pods", "create configmaps", "create instances.kudo.dev",
			"create persistentvolumeclaims", "create rolebindings.rbac.authorization.k8s.io", "create leases.coordination.k8s.io",
		}},
		{identity.Replicator, []string{"create instances.kudo.dev"}, append(status, "get secrets", "create pods", "impersonate users")},
	} {
		// Aggregation and the authorizer's cache lag, so a refusal counts only after the grants have arrived.
		for _, right := range row.may {
			testenv.Eventually(t, func() error {
				if !rolesAllow(t, ns, row.user, right) {
					return fmt.Errorf("%s may not %s", row.user, right)
				}
				return nil
			})
		}
		for _, right := range row.mayNot {
			if rolesAllow(t, ns, row.user, right) {
				t.Errorf("%s may %s", row.user, right)
			}
		}
	}
}

// rolesAllow takes a right in the form "VERB RESOURCE[.GROUP][/SUBRESOURCE]".
func rolesAllow(t *testing.T, ns *testenv.Namespace, user, right string) bool {
	t.Helper()
	question := &authorizationv1.ResourceAttributes{Namespace: ns.Name}
	question.Verb, right, _ = strings.Cut(right, " ")
	right, question.Subresource, _ = strings.Cut(right, "/")
	question.Resource, question.Group, _ = strings.Cut(right, ".")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: question}}
	review, err := ns.Kube.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), review, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return review.Status.Allowed
}
