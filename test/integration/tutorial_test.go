package integration

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/testenv"
)

var tutorialBlock = regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```$")

// The tutorial's sh blocks are one script, run by a user with the admin role of a namespace. Its text blocks must be printed.
func TestTutorial(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	reader := ns.Tenant("reader")
	ns.Kubectl("create", "rolebinding", "admin", "--clusterrole=admin", "--user=reader@"+ns.Name)
	reader.Kubectl("config", "set-context", "--current")
	page, pageErr := os.ReadFile(testenv.Root(t, "docs", "tutorial.md"))
	kubectl, kubectlErr := localcluster.Program(t.Context(), "kubectl")
	if err := errors.Join(pageErr, kubectlErr); err != nil {
		t.Fatal(err)
	}
	blocks := map[string][]string{}
	for _, block := range tutorialBlock.FindAllStringSubmatch(string(page), -1) {
		blocks[block[1]] = append(blocks[block[1]], block[2])
	}

	shell := reader.Command("bash", "-euxo", "pipefail", "-c", strings.Join(blocks["sh"], ""))
	shell.Dir = t.TempDir()
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(testenv.CLIBinary(t))+":"+filepath.Dir(kubectl)+":"+os.Getenv("PATH"))
	result := reader.Run(shell)
	if result.ExitCode != 0 || strings.Contains(strings.ToLower(result.Stdout+result.Stderr), "warning") {
		t.Fatalf("the commands failed or warned:\n%s\n%s", result.Stdout, result.Stderr)
	}
	for _, want := range blocks["text"] {
		if !strings.Contains(result.Stdout, want) {
			t.Errorf("the commands did not print %q:\n%s", want, result.Stdout)
		}
	}
}
