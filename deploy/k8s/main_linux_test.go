package k8s_test

import "syscall"

// No server outlives a test binary that is killed.
func init() { attributes = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
