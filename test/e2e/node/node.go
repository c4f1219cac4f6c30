// Package node runs a one-node cluster with real containers: containerd, the kubelet, the scheduler and
// kube-proxy, with a registry, cluster DNS and a volume provisioner that are just enough for tests.
//
// It works only under test/e2e/isolate.sh, and has no Stop: everything ends with that script's namespaces.
package node

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"planwright.dev/planwright/internal/localcluster"
)

const (
	// IP is the node's address. Pods reach a test's own servers on it.
	IP = "10.90.0.1"

	name     = "node"
	podRange = "10.244.0.0/16"
)

//go:embed config
var configs embed.FS

// Node is a running cluster and its only node.
type Node struct {
	Cluster *localcluster.Cluster

	client    kubernetes.Interface
	scratch   string
	imageTool string
	hosts     sync.Map // the names given to AddHost
}

// Start starts the cluster and waits until its node takes pods. imageTool is the program built from hack/image.
func Start(ctx context.Context, imageTool string) (*Node, error) {
	n := &Node{scratch: os.Getenv("E2E_SCRATCH"), imageTool: imageTool}
	if n.scratch == "" {
		return nil, errors.New("a node would change this machine's network: run it under test/e2e/isolate.sh, as `make e2e` does")
	}
	for _, step := range []func(context.Context) error{
		setUpNetwork, n.writeConfigs, n.startControlPlane, n.startRegistry, n.startContainerd,
		n.startDNS, n.startProvisioner, n.startShrinking, n.startKubelet,
	} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("start the node: %w", err)
		}
	}
	return n, nil
}

// KillContainer sends SIGKILL to a container, as the kernel does when memory runs out.
func (n *Node) KillContainer(ctx context.Context, container corev1.ContainerStatus) error {
	id := strings.TrimPrefix(container.ContainerID, "containerd://")
	return run(ctx, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", id)
}

func setUpNetwork(ctx context.Context) error {
	for _, command := range []string{
		"link set lo up",
		"link add node0 up type bridge",
		"address add " + IP + "/32 dev node0",
		// kube-proxy rewrites a Service's address only after the kernel has found some route for it.
		"route add " + localcluster.ServiceRange + " dev node0",
	} {
		if err := run(ctx, "ip", strings.Fields(command)...); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) writeConfigs(context.Context) error {
	templates, err := template.ParseFS(configs, "config/*")
	if err != nil {
		return err
	}
	values := map[string]string{"Scratch": n.scratch, "IP": IP, "PodRange": podRange, "Registry": registryAddress, "Pause": pauseImage}
	for _, config := range templates.Templates() {
		var text strings.Builder
		if err := config.Execute(&text, values); err != nil {
			return err
		}
		if err := os.WriteFile(n.path(config.Name()), []byte(text.String()), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) startControlPlane(ctx context.Context) (err error) {
	n.Cluster, err = localcluster.Start(ctx, localcluster.Options{
		Dir: os.Getenv("E2E_LOGS"), Address: IP + ":6443", ControllerManager: true, Audit: true,
		APIServerFlags: []string{"--endpoint-reconciler-type=lease", "--kubelet-preferred-address-types=InternalIP"},
	})
	if err != nil {
		return err
	}
	n.client, err = kubernetes.NewForConfig(n.Cluster.Config)
	return err
}

func (n *Node) startContainerd(ctx context.Context) error {
	containerd, err := localcluster.StartProcess(n.log("containerd"), "containerd", "--config="+n.path("containerd.toml"))
	if err != nil {
		return err
	}
	return containerd.Await(ctx, func(context.Context) error {
		_, err := os.Stat("/run/containerd/containerd.sock")
		return err
	})
}

func (n *Node) startKubelet(ctx context.Context) error {
	_, kubeconfig, err := n.Cluster.Login(localcluster.Superuser(name))
	if err != nil {
		return err
	}
	login := "--kubeconfig=" + kubeconfig
	_, schedulerErr := n.Cluster.Run(ctx, "kube-scheduler", login, "--secure-port=0", "--leader-elect=false")
	// The conntrack table is the whole machine's, and a zero leaves it alone.
	_, proxyErr := n.Cluster.Run(ctx, "kube-proxy", login, "--hostname-override="+name, "--cluster-cidr="+podRange,
		"--conntrack-max-per-core=0", "--oom-score-adj=0")
	kubelet, err := n.Cluster.Run(ctx, "kubelet", login, "--hostname-override="+name, "--node-ip="+IP,
		"--config="+n.path("kubelet.yaml"), "--root-dir="+n.path("kubelet"))
	if err := errors.Join(schedulerErr, proxyErr, err); err != nil {
		return err
	}
	return kubelet.Await(ctx, func(ctx context.Context) error {
		node, err := n.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && len(node.Spec.Taints) > 0 {
			return fmt.Errorf("the node has the taints %v", node.Spec.Taints)
		}
		return err
	})
}

func (n *Node) path(elements ...string) string {
	return filepath.Join(n.scratch, filepath.Join(elements...))
}

func (n *Node) log(program string) string { return filepath.Join(n.Cluster.Dir, program+".log") }

func run(ctx context.Context, program string, args ...string) error {
	return localcluster.RunCommand(exec.CommandContext(ctx, program, args...))
}
