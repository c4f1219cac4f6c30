package env

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestConfigGuessesNoServer(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	const local = "http://localhost:8080"
	const contexts = "clusters: [{name: c, cluster: {server: 'https://cluster.test'}}]\ncontexts: [{name: c, context: {cluster: c}}]\n"
	tests := []struct{ name, kubeconfig, flag, want string }{
		{name: "no kubeconfig"},
		{name: "no current context", kubeconfig: contexts},
		{name: "a current context", kubeconfig: contexts + "current-context: c", want: "https://cluster.test"},
		{name: "--server", flag: local, want: local},
		{name: "a kubeconfig that names it", want: local,
			kubeconfig: "clusters: [{name: c, cluster: {server: '" + local + "'}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c"},
	}
	for _, test := range tests {
		file := filepath.Join(t.TempDir(), "kubeconfig")
		if err := os.WriteFile(file, []byte(test.kubeconfig), 0o600); err != nil {
			t.Fatal(err)
		}
		e := New("kubectl-planwright", genericiooptions.NewTestIOStreamsDiscard())
		e.Flags.KubeConfig, e.Flags.APIServer = &file, &test.flag
		var got string
		config, err := e.Config() // This connects to nothing.
		if err == nil {
			got = config.Host
		}
		if got != test.want {
			t.Errorf("%s: server %q (%v), want %q", test.name, got, err, test.want)
		}
	}
}
