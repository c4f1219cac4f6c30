// Package clitest runs the CLI's offline verbs inside a test's own process.
package clitest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"planwright.dev/planwright/internal/atomicfile"
	"planwright.dev/planwright/internal/cli/env"
)

// Shell runs command lines in an empty folder, with no settings and no cluster.
type Shell struct {
	t     *testing.T
	verbs []func(*env.Env) []*cobra.Command
}

// New returns a Shell that knows the given verbs. The test cannot be parallel.
func New(t *testing.T, verbs ...func(*env.Env) []*cobra.Command) *Shell {
	t.Chdir(t.TempDir())
	t.Setenv("KUDO_HOME", t.TempDir())
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	return &Shell{t: t, verbs: verbs}
}

// OK fails the test unless a command line succeeds and prints each wanted text, on
// either stream. Runs of spaces count as one. It returns the standard output.
func (s *Shell) OK(line string, want ...string) string {
	s.t.Helper()
	return s.run(line, true, want)
}

// Fails is OK for a command line that must fail. Its error counts as printed.
func (s *Shell) Fails(line string, want ...string) string {
	s.t.Helper()
	return s.run(line, false, want)
}

func (s *Shell) run(line string, succeeds bool, want []string) string {
	s.t.Helper()
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	e := env.New("kubectl-planwright", streams)
	root := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
	e.AddFlags(root.PersistentFlags())
	for _, commands := range s.verbs {
		root.AddCommand(commands(e)...)
	}
	root.SetOut(out)
	root.SetErr(errOut)
	root.SetArgs(strings.Fields(line))
	err := root.ExecuteContext(s.t.Context())
	printed := fmt.Sprint(out, errOut, err)
	if (err == nil) != succeeds {
		s.t.Fatalf("%s: success = %t:\n%s", line, err == nil, printed)
	}
	for _, text := range want {
		if !strings.Contains(squeeze(printed), squeeze(text)) {
			s.t.Errorf("%s did not print %q:\n%s", line, text, printed)
		}
	}
	return out.String()
}

func squeeze(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' }), " ")
}

// Write creates or replaces a file.
func (s *Shell) Write(name, content string) {
	s.t.Helper()
	if err := atomicfile.Write(name, []byte(content), 0o644); err != nil {
		s.t.Fatal(err)
	}
}

// Read returns a file's content.
func (s *Shell) Read(name string) string {
	s.t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		s.t.Fatal(err)
	}
	return string(content)
}

// Edit replaces the first match in a file.
func (s *Shell) Edit(name, from, to string) {
	s.t.Helper()
	s.Write(name, strings.Replace(s.Read(name), from, to, 1))
}
