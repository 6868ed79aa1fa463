// A stripped, position-independent program that spends its time in Go's signal handler, on the
// signal stack. The chain goes on to the goroutine that was interrupted.
// build: go build -buildmode=pie -ldflags=-s -o "$OUT" "$SOURCE"
// chain: runtime.sigtrampgo runtime.sigtramp runtime.(goexit|mstart|mcall|morestack)
// entry: runtime\.(goexit|mstart|mcall|rt0_go|clone|morestack)
package main

import (
	"runtime"
	"syscall"
	"time"
)

func main() {
	runtime.LockOSThread()
	pid, tid := uintptr(syscall.Getpid()), uintptr(syscall.Gettid())
	for end := time.Now().Add(3 * time.Second); time.Now().Before(end); {
		for i := 0; i < 100; i++ {
			syscall.RawSyscall(syscall.SYS_TGKILL, pid, tid, uintptr(syscall.SIGWINCH))
		}
	}
}
