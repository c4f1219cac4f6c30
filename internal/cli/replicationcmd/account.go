package replicationcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	rbacapply "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
)

const (
	// accountLabel holds the account's name on everything that is made for it.
	accountLabel = "planwright.dev/replica"
	tokenTimeout = time.Minute
)

var readVerbs = []string{"get", "list", "watch"}

// sourceFlags say how the user reaches the source, and how the controller will.
type sourceFlags struct{ kubeconfig, context, server string }

func (f *sourceFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kubeconfig, "source-kubeconfig", "", "Kubeconfig of an administrator of the source; it is used once, and not stored")
	cmd.Flags().StringVar(&f.context, "source-context", "", "Context of the source, in --source-kubeconfig or else in your own kubeconfig")
	cmd.Flags().StringVar(&f.server, "source-server", "", "URL at which this cluster reaches the source's API server (default: the one you use)")
	cmd.MarkFlagsOneRequired("source-kubeconfig", "source-context")
}

// account is one subscriber's ServiceAccount on the source.
type account struct {
	name string
	// config and client are the user's own access to the source. server is the controller's way there.
	config *rest.Config
	client kubernetes.Interface
	server string
}

func (f *sourceFlags) account(ctx context.Context, here *cluster.Session, subscription string) (*account, error) {
	if u, err := url.Parse(f.server); f.server != "" && (err != nil || u.Scheme != "https" || u.Host == "") {
		return nil, fmt.Errorf("--source-server must be of the form https://HOST:PORT, not %q", f.server)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	if rules.ExplicitPath = f.kubeconfig; f.kubeconfig == "" && here.Env.Flags.KubeConfig != nil {
		rules.ExplicitPath = *here.Env.Flags.KubeConfig
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the source's kubeconfig: %w", err)
	}
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	ours, err := clusterID(ctx, here.Kube)
	if err != nil {
		return nil, fmt.Errorf("identifying this cluster: %w", err)
	}
	switch theirs, err := clusterID(ctx, client); {
	case err != nil:
		return nil, fmt.Errorf("identifying the source: %w", err)
	case theirs == ours:
		return nil, errors.New("the source is this very cluster; name the other with --source-context, or this one with --context")
	}
	// Subscribers that call the source by the same name still get an account each.
	return &account{name: fmt.Sprintf("replica-%s-%.8s", subscription, ours), config: config, client: client, server: cmp.Or(f.server, config.Host)}, nil
}

func clusterID(ctx context.Context, client kubernetes.Interface) (string, error) {
	namespace, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(namespace.UID), nil
}

// setUp makes the account, lets it read the namespaces (all, if there are none), and returns its kubeconfig.
func (a *account) setUp(ctx context.Context, namespaces []string) ([]byte, error) {
	serviceAccount := corev1apply.ServiceAccount(a.name, identity.SystemNamespace).WithLabels(a.labels()).WithAutomountServiceAccountToken(false)
	_, err := a.client.CoreV1().ServiceAccounts(identity.SystemNamespace).Apply(ctx, serviceAccount, applyOptions)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w; install Planwright on the source first", err)
	}
	if err != nil {
		return nil, err
	}
	if err := a.grant(ctx, namespaces); err != nil {
		return nil, err
	}
	if err := a.revokeOthers(ctx, namespaces); err != nil {
		return nil, err
	}
	token, err := a.token(ctx)
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"source": {
			Server: a.server, CertificateAuthorityData: a.config.CAData, TLSServerName: a.config.ServerName, InsecureSkipTLSVerify: a.config.Insecure,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{a.name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"source": {Cluster: "source", AuthInfo: a.name}},
		CurrentContext: "source",
	})
}

func (a *account) labels() map[string]string { return map[string]string{accountLabel: a.name} }

func (a *account) grant(ctx context.Context, namespaces []string) error {
	rbac := a.client.RbacV1()
	subject := rbacapply.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(identity.SystemNamespace).WithName(a.name)
	ref := func(kind, name string) *rbacapply.RoleRefApplyConfiguration {
		return rbacapply.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind(kind).WithName(name)
	}
	bind := func(namespace, kind, role string) error {
		binding := rbacapply.RoleBinding(role, namespace).WithLabels(a.labels()).WithRoleRef(ref(kind, role)).WithSubjects(subject)
		_, err := rbac.RoleBindings(namespace).Apply(ctx, binding, applyOptions)
		return err
	}
	ledger := rbacapply.Role(a.name+"-ledger", identity.SystemNamespace).WithLabels(a.labels()).WithRules(
		rbacapply.PolicyRule().WithAPIGroups("").WithResources("configmaps").WithVerbs(readVerbs...))
	if _, err := rbac.Roles(identity.SystemNamespace).Apply(ctx, ledger, applyOptions); err != nil {
		return err
	}
	reader := rbacapply.ClusterRole(a.name).WithLabels(a.labels()).WithRules(
		rbacapply.PolicyRule().WithAPIGroups(kudo.SchemeGroupVersion.Group).WithResources("instances", "operators", "operatorversions").WithVerbs(readVerbs...))
	if _, err := rbac.ClusterRoles().Apply(ctx, reader, applyOptions); err != nil {
		return err
	}
	errs := []error{bind(identity.SystemNamespace, "Role", *ledger.Name)}
	for _, namespace := range namespaces {
		errs = append(errs, bind(namespace, "ClusterRole", a.name))
	}
	if len(namespaces) == 0 {
		binding := rbacapply.ClusterRoleBinding(a.name).WithLabels(a.labels()).WithRoleRef(ref("ClusterRole", a.name)).WithSubjects(subject)
		_, err := rbac.ClusterRoleBindings().Apply(ctx, binding, applyOptions)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// revokeOthers takes back what an earlier run granted beyond the namespaces.
func (a *account) revokeOthers(ctx context.Context, namespaces []string) error {
	rbac, ours := a.client.RbacV1(), metav1.ListOptions{LabelSelector: accountLabel + "=" + a.name}
	bindings, err := rbac.RoleBindings(metav1.NamespaceAll).List(ctx, ours)
	if err != nil {
		return err
	}
	var errs []error
	for i := range bindings.Items {
		if binding := &bindings.Items[i]; binding.Name == a.name && !slices.Contains(namespaces, binding.Namespace) {
			errs = append(errs, rbac.RoleBindings(binding.Namespace).Delete(ctx, binding.Name, metav1.DeleteOptions{}))
		}
	}
	if len(namespaces) > 0 {
		errs = append(errs, rbac.ClusterRoleBindings().DeleteCollection(ctx, metav1.DeleteOptions{}, ours))
	}
	return errors.Join(errs...)
}

// token returns a token that lasts until its Secret is deleted. One that expired would stop replication unattended.
func (a *account) token(ctx context.Context) (token string, err error) {
	secrets := a.client.CoreV1().Secrets(identity.SystemNamespace)
	secret := corev1apply.Secret(a.name, identity.SystemNamespace).WithLabels(a.labels()).WithType(corev1.SecretTypeServiceAccountToken).
		WithAnnotations(map[string]string{corev1.ServiceAccountNameKey: a.name})
	err = wait.PollUntilContextTimeout(ctx, pollInterval, tokenTimeout, true, func(ctx context.Context) (bool, error) {
		stored, err := secrets.Apply(ctx, secret, applyOptions)
		if err == nil {
			token = string(stored.Data[corev1.ServiceAccountTokenKey])
		}
		return token != "", err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return "", fmt.Errorf("no token appeared in Secret %s/%s within %s; check that kube-controller-manager runs there", identity.SystemNamespace, a.name, tokenTimeout)
	}
	return token, err
}
