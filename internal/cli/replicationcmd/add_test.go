package replicationcmd

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"planwright.dev/planwright/internal/cli/env"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned/fake"
)

// Each row stops at the latest at the source's kubeconfig, which is missing, and so just after the dry run.
func TestAddReadsItsFlags(t *testing.T) {
	for _, c := range []struct{ args, want string }{
		{"new --service-account runner", `runner [] "" <none>`},
		{"new --service-account runner --namespaces a,b,a --on-source-delete delete -l tier!=web,team", `runner [a b] "Delete" team,tier notin (web)`},
		{"hub", `deployer [shop] "Delete" tier=db`},
		{"hub --namespaces= --selector= --on-source-delete Keep", `deployer [] "Keep" <none>`},
		{"new", "--service-account"},
		{"Hub", "cannot name a source"},
		{"hub --on-source-delete Orphan", "Keep or Delete"},
		{"hub -l tier=(", "as for kubectl"},
		{"hub -l size>3", "cannot compare"},
		{"hub --namespace shop", "pass --namespaces"},
		{"hub --source-server hub:6443", "https://HOST:PORT"},
	} {
		t.Run(c.args, func(t *testing.T) {
			client := fake.NewSimpleClientset(&planwright.ReplicationSource{ObjectMeta: metav1.ObjectMeta{Name: "hub"}, Spec: planwright.ReplicationSourceSpec{
				ServiceAccountName: "deployer", Namespaces: []string{"shop"}, OnSourceDelete: planwright.DeleteCopy,
				Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "db"}},
			}})
			e := env.New("kubectl-planwright", genericiooptions.IOStreams{Out: new(bytes.Buffer), ErrOut: new(bytes.Buffer)})
			e.Clients = env.Clients{Kube: kubefake.NewSimpleClientset(), Kudo: client}
			cmd := addCommand(e)
			e.AddFlags(cmd.Flags())
			cmd.SilenceErrors, cmd.SilenceUsage = true, true
			cmd.SetArgs(append(strings.Fields(c.args), "--validate-install=false", "--source-kubeconfig", t.TempDir()+"/missing"))

			got := fmt.Sprint(cmd.ExecuteContext(t.Context()))
			if strings.Contains(got, "reading the source's kubeconfig") {
				spec := client.Actions()[1].(clienttesting.CreateAction).GetObject().(*planwright.ReplicationSource).Spec
				got = fmt.Sprintf("%s %v %q %s", spec.ServiceAccountName, spec.Namespaces, spec.OnSourceDelete, metav1.FormatLabelSelector(spec.Selector))
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
