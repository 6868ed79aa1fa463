// A stripped, position-independent program that spends its time in the handler of its own profiler,
// on the signal stack. The chain goes on to the goroutine that was interrupted.
// build: go build -buildmode=pie -ldflags=-s -o "$OUT" "$SOURCE"
// chain: runtime.sigtrampgo runtime.sigtramp runtime.(goexit|mstart|mcall|morestack)
// entry: runtime\.(goexit|mstart|mcall|rt0_go|clone|morestack)
package main

import (
	"io"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

//go:noinline
func descend(depth int, pid, tid uintptr) {
	if depth > 0 {
		descend(depth-1, pid, tid)
		return
	}
	for i := 0; i < 100; i++ {
		syscall.RawSyscall(syscall.SYS_TGKILL, pid, tid, uintptr(syscall.SIGPROF))
	}
}

func main() {
	runtime.LockOSThread()
	pprof.StartCPUProfile(io.Discard)
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
		descend(50, uintptr(syscall.Getpid()), uintptr(syscall.Gettid()))
	}
}
