package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"planwright.dev/planwright/internal/cli/env"
)

func TestCommandLines(t *testing.T) {
	tests := []struct {
		commandLine string
		code        int
		prints      string
	}{
		{"/bin/kubectl-planwright version", 0, "Planwright v"},
		{"/bin/kubectl-kudo install --help", 0, "  kubectl kudo install ./db"},
		{"kubectl-planwright completion bash", 0, "__start_kubectl-planwright"},
		{"kubectl_complete-kudo plan re", 0, "retry\t"},
		{"kubectl-planwright plan staus", 1, `did you mean "status"`},
		{"kubectl-planwright get instances -o xml", 1, "must be one of json, yaml, wide, name"},
		{"kubectl-planwright get instances --kubeconfig absent", 1, "absent"},
		{"kubectl-planwright diff --instance db --kubeconfig absent", 2, "absent"},
		{"kubectl-planwright diff --no-such-flag", 2, "see 'kubectl planwright diff --help'"},
		{"kubectl-planwright diff one two", 2, "takes one package"},
	}
	for _, test := range tests {
		var out strings.Builder
		words := strings.Fields(test.commandLine)
		code := Run(t.Context(), env.New(words[0], genericiooptions.IOStreams{Out: &out, ErrOut: &out}), Arguments(words))
		if code != test.code || !strings.Contains(out.String(), test.prints) {
			t.Errorf("%s: exit code %d, want %d and %q in:\n%s", test.commandLine, code, test.code, test.prints, &out)
		}
	}
}

func TestEveryVerbHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.HasSubCommands() && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for _, verb := range cmd.Commands() {
			visit(verb)
		}
	}
	visit(NewRoot(env.New("kubectl-planwright", genericiooptions.NewTestIOStreamsDiscard())))
}
