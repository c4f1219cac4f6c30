package localcluster

import "syscall"

// childAttributes keeps a terminal's Ctrl-C away from the child, so that programs stop in order,
// and kills the child if its parent dies first.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
