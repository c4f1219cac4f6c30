package localcluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// ServiceRange holds the addresses of Services.
const ServiceRange = "10.96.0.0/16"

// serviceIP, the first of that range, is where pods reach the API server.
var serviceIP = net.IPv4(10, 96, 0, 1)

// Options configures a cluster.
type Options struct {
	// Dir holds the cluster's data, credentials and logs, and is left in place by Stop.
	// If empty, the cluster uses a temporary folder and Stop removes it.
	Dir string
	// ControllerManager also runs kube-controller-manager, for garbage collection, namespace deletion,
	// ServiceAccounts and workloads.
	ControllerManager bool
	// Audit logs requests for Cluster.Requests.
	Audit bool
	// Address is the API server's IP and port. The default is a free port on loopback.
	Address string
	// APIServerFlags come after the default flags, and so override them.
	APIServerFlags []string
}

// Cluster is a running control plane.
type Cluster struct {
	// Config connects as AdminUser, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a self-contained file with the same credentials.
	Kubeconfig string
	// Dir holds the cluster's data, credentials and logs.
	Dir string

	options     Options
	address     string
	certificate []byte
	etcdURL     string
	client      kubernetes.Interface
	tokens      *tokenServer
	apiServer   *Process
	processes   []*Process
	audit       auditLog
}

// Start starts a control plane and waits until it is ready. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{options: options}
	steps := []func(context.Context) error{c.prepare, c.startEtcd, c.StartAPIServer}
	if options.ControllerManager {
		steps = append(steps, c.startControllerManager)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, fmt.Errorf("start the local cluster: %w", err)
		}
	}
	return c, nil
}

// Stop kills the cluster's programs. Its data is disposable, so nothing shuts down gracefully.
func (c *Cluster) Stop() {
	for _, process := range slices.Backward(c.processes) {
		process.Kill()
	}
	if c.tokens != nil {
		_ = c.tokens.server.Close()
	}
	if c.options.Dir == "" {
		_ = os.RemoveAll(c.Dir)
	}
}

// Run starts a program that Program can find, logs it in Dir, and kills it when the cluster stops.
func (c *Cluster) Run(ctx context.Context, name string, args ...string) (*Process, error) {
	program, err := Program(ctx, name)
	if err != nil {
		return nil, err
	}
	process, err := StartProcess(c.path(name+".log"), program, args...)
	if err != nil {
		return nil, err
	}
	c.processes = append(c.processes, process)
	return process, nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

// prepare picks the cluster's folder and address, and writes its credentials.
func (c *Cluster) prepare(context.Context) (err error) {
	if c.options.Dir == "" {
		c.Dir, err = os.MkdirTemp("", "planwright-cluster-")
	} else if c.Dir, err = filepath.Abs(c.options.Dir); err == nil {
		err = os.MkdirAll(c.Dir, 0o700)
	}
	if err != nil {
		return err
	}
	if c.address = c.options.Address; c.address == "" {
		if c.address, err = FreeAddress(); err != nil {
			return err
		}
	}
	if c.tokens, err = startTokenServer(); err != nil {
		return err
	}
	return c.writeCredentials()
}

func (c *Cluster) writeCredentials() error {
	host, _, err := net.SplitHostPort(c.address)
	if err != nil {
		return err
	}
	var servingKey []byte
	if c.certificate, servingKey, err = cert.GenerateSelfSignedCertKey(host, []net.IP{serviceIP}, []string{"kubernetes.default.svc"}); err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.Config, c.Kubeconfig = c.clientConfig(rand.Text()), c.path("kubeconfig")
	if c.client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	write := func(name string, content []byte) error { return os.WriteFile(c.path(name), content, 0o600) }
	return errors.Join(
		write("apiserver.crt", c.certificate),
		write("apiserver.key", servingKey),
		write("service-account.key", signingKey),
		write("tokens.csv", fmt.Appendf(nil, "%s,%s,%[2]s-uid,system:masters\n", c.Config.BearerToken, AdminUser)),
		write("audit-policy.yaml", []byte(auditPolicy)),
		WriteKubeconfig(c.path("token-webhook.yaml"), &rest.Config{Host: c.tokens.url}),
		WriteKubeconfig(c.Kubeconfig, c.Config),
	)
}

func (c *Cluster) startEtcd(ctx context.Context) error {
	client, clientErr := FreeAddress()
	peer, peerErr := FreeAddress()
	if err := errors.Join(clientErr, peerErr); err != nil {
		return err
	}
	c.etcdURL = "http://" + client
	etcd, err := c.Run(ctx, "etcd", "--data-dir="+c.path("etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+c.etcdURL, "--advertise-client-urls="+c.etcdURL, "--listen-peer-urls=http://"+peer)
	if err != nil {
		return err
	}
	return etcd.Await(ctx, func(ctx context.Context) error { return fetch(ctx, c.etcdURL+"/health", io.Discard) })
}

// StartAPIServer starts the API server again after StopAPIServer, on the same address and data.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	host, port, err := net.SplitHostPort(c.address)
	if err != nil {
		return err
	}
	flags := []string{
		"--etcd-servers=" + c.etcdURL,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=" + ServiceRange,
		"--tls-cert-file=" + c.path("apiserver.crt"), "--tls-private-key-file=" + c.path("apiserver.key"),
		"--token-auth-file=" + c.path("tokens.csv"),
		"--authentication-token-webhook-config-file=" + c.path("token-webhook.yaml"),
		"--authentication-token-webhook-version=v1",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path("service-account.key"),
		"--service-account-signing-key-file=" + c.path("service-account.key"),
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--allow-privileged",
	}
	if c.options.Audit {
		flags = append(flags, "--audit-policy-file="+c.path("audit-policy.yaml"),
			"--audit-log-path="+c.path(auditFile), "--audit-log-maxsize=100000")
	}
	if c.apiServer, err = c.Run(ctx, "kube-apiserver", append(flags, c.options.APIServerFlags...)...); err != nil {
		return err
	}
	return c.apiServer.Await(ctx, func(ctx context.Context) error {
		if err := c.client.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		_, err := c.client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

// StopAPIServer kills the API server, as a crash would. etcd keeps running.
func (c *Cluster) StopAPIServer() { c.apiServer.Kill() }

// RestartAPIServer kills the API server, starts it again and waits until it is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.StopAPIServer()
	return c.StartAPIServer(ctx)
}

func (c *Cluster) startControllerManager(ctx context.Context) error {
	_, kubeconfig, err := c.Login(Superuser(ControllerManagerUser))
	if err != nil {
		return err
	}
	manager, err := c.Run(ctx, "kube-controller-manager", "--kubeconfig="+kubeconfig,
		"--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=2000",
		"--root-ca-file="+c.path("apiserver.crt"), "--service-account-private-key-file="+c.path("service-account.key"),
		"--flex-volume-plugin-dir="+c.path("volume-plugins"))
	if err != nil {
		return err
	}
	return manager.Await(ctx, func(ctx context.Context) error {
		_, err := c.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}
