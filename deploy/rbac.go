package deploy

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"planwright.dev/planwright/pkg/admission"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/identity"
)

const (
	read  = "get list watch"
	write = "create update patch delete deletecollection"
)

var kudoGroup, planwrightGroup = kudo.SchemeGroupVersion.Group, planwright.SchemeGroupVersion.Group

// Access returns the namespace, the controller's two identities with their rights, and
// the roles for its users. podAccount, if not empty, is an existing ServiceAccount that
// the pods run as; it gets the bookkeeper's rights, and uses them to act as the bookkeeper.
func Access(podAccount string) Objects {
	bookkeepers := []string{Name}
	if podAccount != "" && podAccount != Name {
		bookkeepers = append(bookkeepers, podAccount)
	}
	return convert(
		namespace(),
		&corev1.ServiceAccount{ObjectMeta: objectMeta(Namespace, Name)},
		&corev1.ServiceAccount{ObjectMeta: objectMeta(Namespace, identity.ReplicatorAccount), AutomountServiceAccountToken: new(false)},
		bookkeeperRole(),
		clusterBinding(Name, bookkeepers...),
		homeRole(),
		&rbacv1.RoleBinding{ObjectMeta: objectMeta(Namespace, Name), RoleRef: roleRef("Role", Name), Subjects: subjects(bookkeepers)},
		replicationRole(),
		clusterBinding(identity.ReplicatorAccount, identity.ReplicatorAccount),
		viewRole(),
		editRole(),
	)
}

func namespace() *corev1.Namespace {
	ns := &corev1.Namespace{ObjectMeta: objectMeta("", Namespace)}
	ns.Labels[diagnosticsLabel] = diagnosticsValue
	ns.Labels["pod-security.kubernetes.io/enforce"] = "restricted"
	return ns
}

// bookkeeperRole cannot create or change what a plan applies: plans run by impersonation.
func bookkeeperRole() *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: objectMeta("", Name), Rules: []rbacv1.PolicyRule{
		// A plan may apply any kind, which then has to be watched, pruned and torn down.
		rule("*", "*", read+" delete"),

		rule("", "users groups serviceaccounts", "impersonate"),
		// This is for uids and userextras/KEY. RBAC has no narrower way to say "any key".
		rule("authentication.k8s.io", "*", "impersonate"),
		rule("authorization.k8s.io", "subjectaccessreviews", "create"),

		rule(kudoGroup, "instances instances/status instances/finalizers", "update patch"),
		// These are each Instance's record, the signing key and the webhook's certificate.
		rule("", "secrets", "create update patch"),
		rule("", "events", "create patch"),
		rule(planwrightGroup, "operatingsystemprofiles", "create update patch"),
		rule(planwrightGroup, "replicationsources/status", "update patch"),
		rule("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "update", admission.ConfigurationName),

		// A StatefulSet is made to let go of its claims before it is pruned.
		rule("apps", "statefulsets", "patch"),
		rule("", "persistentvolumeclaims", "patch"),
	}}
}

func homeRole() *rbacv1.Role {
	return &rbacv1.Role{ObjectMeta: objectMeta(Namespace, Name), Rules: []rbacv1.PolicyRule{
		// RBAC cannot limit a create by name.
		rule("coordination.k8s.io", "leases", "create"),
		rule("coordination.k8s.io", "leases", "update", Name),
		// These are the replication ledger.
		rule("", "configmaps", "create update"),
	}}
}

func replicationRole() *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: objectMeta("", identity.ReplicatorAccount), Rules: []rbacv1.PolicyRule{
		rule(kudoGroup, "instances", read+" create update patch delete"),
		rule(kudoGroup, "operators operatorversions", read+" create"),
	}}
}

// viewRole reaches edit and admin too, since Kubernetes aggregates view into them.
func viewRole() *rbacv1.ClusterRole {
	return aggregated("view",
		rule(kudoGroup, "instances operators operatorversions", read),
		rule(planwrightGroup, "operatingsystemprofiles", read),
	)
}

// editRole leaves out status: its inventory is what lets the controller delete an object.
func editRole() *rbacv1.ClusterRole {
	return aggregated("edit", rule(kudoGroup, "instances operators operatorversions", read+" "+write))
}

func aggregated(into string, rules ...rbacv1.PolicyRule) *rbacv1.ClusterRole {
	role := &rbacv1.ClusterRole{ObjectMeta: objectMeta("", Name+"-"+into), Rules: rules}
	role.Labels["rbac.authorization.k8s.io/aggregate-to-"+into] = "true"
	role.Labels["rbac.authorization.k8s.io/aggregate-to-admin"] = "true"
	return role
}

// rule takes its resources and verbs as lists of words.
func rule(group, resources, verbs string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
}

func clusterBinding(role string, accounts ...string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{ObjectMeta: objectMeta("", role), RoleRef: roleRef("ClusterRole", role), Subjects: subjects(accounts)}
}

func roleRef(kind, name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

func subjects(accounts []string) []rbacv1.Subject {
	subjects := make([]rbacv1.Subject, len(accounts))
	for i, name := range accounts {
		subjects[i] = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: name}
	}
	return subjects
}
