package localcluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// startTimeout is generous because only a program that hangs reaches it: one that exits is reported at once.
	startTimeout = 5 * time.Minute
	stopTimeout  = time.Minute
)

// Process is a running program whose output goes to a log file.
type Process struct {
	// LogFile receives the program's standard output and error.
	LogFile string

	cmd  *exec.Cmd
	done chan struct{}
	err  error // valid once done is closed
}

// StartProcess starts a program and appends its output to logFile.
func StartProcess(logFile, program string, args ...string) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	p := &Process{LogFile: logFile, cmd: exec.Command(program, args...), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = log, log, childAttributes()
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			p.err = p.cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the program has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the program with SIGKILL and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited already
	<-p.done
}

// Stop sends SIGTERM and waits. It returns an error unless the program exits in time and with status 0.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has exited already
	select {
	case <-p.done:
		if p.err != nil {
			return p.failure(p.err)
		}
		return nil
	case <-time.After(stopTimeout):
		p.Kill()
		return p.failure(fmt.Errorf("still running %s after SIGTERM", stopTimeout))
	}
}

// Await calls ready until it returns nil. If the program exits first, the error quotes the end of its log.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.failure(fmt.Errorf("ended with %s", p.cmd.ProcessState))
		case <-ctx.Done():
			return p.failure(fmt.Errorf("not ready: %w", err))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (p *Process) failure(err error) error {
	log, _ := os.ReadFile(p.LogFile) // without the log, the error still names the cause
	lines := strings.SplitAfter(string(log), "\n")
	tail := strings.Join(lines[max(0, len(lines)-30):], "")
	return fmt.Errorf("%s: %w; %s ends with:\n%s", filepath.Base(p.cmd.Path), err, p.LogFile, tail)
}
