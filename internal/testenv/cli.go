package testenv

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/must"
)

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Command prepares a program to run with this user's kubeconfig and an empty home folder.
// It is killed when the test ends, or after twice Timeout.
func (ns *Namespace) Command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(ns.t.Context(), 2*Timeout)
	ns.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	// A program built with -race would otherwise sleep for a second before it exits.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+ns.Kubeconfig, "HOME="+ns.home, "KUDO_HOME=", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Run runs a Command to its end. Only a program that cannot start, or that crashes, fails the test.
func (ns *Namespace) Run(cmd *exec.Cmd) Result {
	ns.t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must.Succeed(ns.t, err)
	}
	if crash.MatchString(stderr.String()) {
		ns.t.Fatalf("%s crashed:\n%s", cmd, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

// CLI runs kubectl-planwright in the namespace, fails the test unless it succeeds, and returns its standard output.
func (ns *Namespace) CLI(args ...string) string {
	ns.t.Helper()
	return ns.output(args, ns.TryCLI(args...))
}

// TryCLI is CLI for a command that may fail.
func (ns *Namespace) TryCLI(args ...string) Result {
	ns.t.Helper()
	return ns.runHere(CLIBinary(ns.t), args)
}

// Kubectl is CLI for kubectl.
func (ns *Namespace) Kubectl(args ...string) string {
	ns.t.Helper()
	return ns.output(args, ns.TryKubectl(args...))
}

// TryKubectl is Kubectl for a command that may fail.
func (ns *Namespace) TryKubectl(args ...string) Result {
	ns.t.Helper()
	kubectl, err := localcluster.Program(ns.t.Context(), "kubectl")
	must.Succeed(ns.t, err)
	return ns.runHere(kubectl, args)
}

func (ns *Namespace) runHere(program string, args []string) Result {
	ns.t.Helper()
	return ns.Run(ns.Command(program, append([]string{"--namespace=" + ns.Name}, args...)...))
}

func (ns *Namespace) output(args []string, result Result) string {
	ns.t.Helper()
	if result.ExitCode != 0 {
		ns.t.Fatalf("%q exited with status %d:\n%s%s", args, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}
