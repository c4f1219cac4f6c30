//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
)

func TestCasesThatNeedANode(t *testing.T) {
	t.Parallel()
	cases, err := filepath.Glob(filepath.Join(testenv.Shared(t, "conformance", "cases-with-node"), "*"))
	must.Succeed(t, err)
	ns := env.Namespace(t)
	runner := []string{testenv.Shared(t, "conformance", "run"), "--timeout=180", "--jobs=6"}
	result := ns.Run(ns.Command(cmp.Or(os.Getenv("PYTHON"), "python3"), append(runner, cases...)...))
	t.Log("\n" + result.Stdout + result.Stderr)
	if result.ExitCode != 0 {
		t.Fail()
	}
}
