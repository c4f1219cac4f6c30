package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"planwright.dev/planwright/internal/localcluster"
)

// pidFile names the process that runs a folder's cluster, which keeps it locked.
// Unlike the number in it, the lock cannot outlive that process.
const pidFile = "cluster.pid"

// own claims the folder for this process, and drops the data of an earlier cluster.
func own(dir string) (release func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, pidFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, fmt.Errorf("a cluster runs in %s already, stop it first: %w", dir, err)
	}
	err = errors.Join(
		os.WriteFile(file.Name(), []byte(strconv.Itoa(os.Getpid())), 0o600),
		os.RemoveAll(filepath.Join(dir, "etcd")),
	)
	return func() { _ = file.Close() }, err
}

// stopOwner ends the process that owns the folder, if there is one, and waits for it.
func stopOwner(dir string) error {
	file, err := os.Open(filepath.Join(dir, pidFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		return err
	}
	var pid int
	if _, err := fmt.Fscan(file, &pid); err != nil {
		return fmt.Errorf("read %s: %w", file.Name(), err)
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return err
	}
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
}

// startDetached runs this program again in a session of its own, and returns once that has printed its KUBECONFIG.
func startDetached(ctx context.Context) error {
	// Installing can take minutes, so it happens here, where its progress shows.
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		if _, err := localcluster.Program(ctx, name); err != nil {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(*dir, 0o700); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(*dir, "cluster.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(self, slices.Concat(os.Args[1:], []string{"-detach=false"})...)
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		text, _ := os.ReadFile(log.Name()) // without the log, the exit status is all there is to tell
		return fmt.Errorf("%w\n%s", cmd.Wait(), text)
	}
	fmt.Print(line)
	return nil
}
