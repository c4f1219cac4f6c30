// Package env is what every verb of the CLI shares: the streams, the global
// flags, and the clients that those flags describe.
//
// Nothing here reads a kubeconfig until a verb asks for a client or for the
// namespace, so offline verbs work on a machine that has no cluster.
package env

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/homedir"

	"planwright.dev/planwright/internal/cli/output"
	"planwright.dev/planwright/internal/version"
	"planwright.dev/planwright/internal/wire"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
)

// Env is the surroundings of one command.
type Env struct {
	genericiooptions.IOStreams
	// Flags are kubectl's connection flags.
	Flags *genericclioptions.ConfigFlags
	// Name is how the user calls the CLI: "kubectl planwright" or "kubectl kudo".
	Name string
	// HomeDir is the value of --home. Verbs call Home.
	HomeDir string
	// ValidateInstall is the value of --validate-install.
	ValidateInstall bool
	// Clients are made on first use. A test sets them to fakes beforehand.
	Clients Clients

	config *rest.Config
}

// Clients reach one cluster as one user.
type Clients struct {
	Kube    kubernetes.Interface
	Kudo    versioned.Interface
	Dynamic dynamic.Interface
}

// New returns the surroundings of the executable at the given path.
func New(program string, streams genericiooptions.IOStreams) *Env {
	name := "kubectl planwright"
	if strings.HasSuffix(strings.TrimSuffix(filepath.Base(program), ".exe"), "-kudo") {
		name = "kubectl kudo"
	}
	return &Env{IOStreams: streams, Flags: genericclioptions.NewConfigFlags(true), Name: name}
}

// AddFlags registers the global flags.
func (e *Env) AddFlags(flags *pflag.FlagSet) {
	e.Flags.CacheDir = nil // Discovery is never cached on disk.
	e.Flags.AddFlags(flags)
	flags.StringVar(&e.HomeDir, "home", e.HomeDir, "Folder that holds the list of repositories (default $KUDO_HOME, else ~/.kudo)")
	flags.BoolVar(&e.ValidateInstall, "validate-install", true, "Check that the cluster serves Planwright's API before using it")
}

// Warnf prints one line to the error stream, in the form of the server's warnings.
func (e *Env) Warnf(format string, args ...any) {
	fmt.Fprintln(e.ErrOut, "Warning:", output.Line(fmt.Sprintf(format, args...)))
}

// Home is the folder of the user's settings. It is KUDO's, so that a list of repositories carries over.
func (e *Env) Home() string {
	return cmp.Or(e.HomeDir, os.Getenv("KUDO_HOME"), filepath.Join(homedir.HomeDir(), ".kudo"))
}

// Namespace is --namespace, else the kubeconfig's, else "default".
func (e *Env) Namespace() (string, error) {
	namespace, _, err := e.Flags.ToRawKubeConfigLoader().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		return "default", nil
	}
	return namespace, err
}

// Config returns a copy of the client configuration. It has no client-side
// rate limit, and prints the server's warnings to the error stream.
func (e *Env) Config() (*rest.Config, error) {
	if e.config == nil {
		config, err := e.Flags.ToRESTConfig()
		if clientcmd.IsEmptyConfig(err) || err == nil && e.isFallback(config.Host) {
			return nil, errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --context")
		}
		if err != nil {
			return nil, err
		}
		config.QPS = -1
		config.UserAgent = version.UserAgent("kubectl-planwright")
		config.WarningHandler = warnings{rest.NewWarningWriter(e.ErrOut, rest.WarningWriterOptions{Deduplicate: true, Color: Color(e.ErrOut)})}
		e.config = config
	}
	return rest.CopyConfig(e.config), nil
}

// warnings drops the server's remark on the name of KUDO's finalizer, which no user can change.
type warnings struct{ rest.WarningHandler }

func (w warnings) HandleWarningHeader(code int, agent, text string) {
	if !strings.HasPrefix(text, "metadata.finalizers: "+strconv.Quote(kudo.CleanupFinalizer)) {
		w.WarningHandler.HandleWarningHeader(code, agent, text)
	}
}

// isFallback reports whether a server is only client-go's guess, localhost:8080. Whatever
// listens there is not a cluster that the user chose, and must not be sent their parameters.
func (e *Env) isFallback(server string) bool {
	if server != clientcmd.ClusterDefaults.Server || *e.Flags.APIServer != "" {
		return false
	}
	kubeconfig, _ := e.Flags.ToRawKubeConfigLoader().RawConfig() // It has just been loaded.
	for _, cluster := range kubeconfig.Clusters {
		if cluster.Server == server {
			return false
		}
	}
	return true
}

// Kube returns the client for built-in kinds.
func (e *Env) Kube() (kubernetes.Interface, error) {
	if err := e.connect(); err != nil {
		return nil, err
	}
	return e.Clients.Kube, nil
}

// Kudo returns the client for Planwright's kinds.
func (e *Env) Kudo() (versioned.Interface, error) {
	if err := e.connect(); err != nil {
		return nil, err
	}
	return e.Clients.Kudo, nil
}

// Dynamic returns the client for any kind.
func (e *Env) Dynamic() (dynamic.Interface, error) {
	if err := e.connect(); err != nil {
		return nil, err
	}
	return e.Clients.Dynamic, nil
}

// Connected reports whether a verb has asked for a client.
func (e *Env) Connected() bool { return e.Clients != (Clients{}) }

func (e *Env) connect() error {
	if e.Connected() {
		return nil
	}
	config, err := e.Config()
	if err != nil {
		return err
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	e.Clients, err = newClients(config, connection)
	return err
}

func newClients(config *rest.Config, connection *http.Client) (Clients, error) {
	kube, err := kubernetes.NewForConfigAndClient(config, connection)
	if err != nil {
		return Clients{}, err
	}
	own, err := wire.NewClientset(config, connection)
	if err != nil {
		return Clients{}, err
	}
	anyKind, err := wire.NewDynamic(config, connection)
	if err != nil {
		return Clients{}, err
	}
	return Clients{Kube: kube, Kudo: own, Dynamic: anyKind}, nil
}
