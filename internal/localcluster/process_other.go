//go:build !linux

package localcluster

import "syscall"

// childAttributes keeps a terminal's Ctrl-C away from the child, so that programs stop in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
