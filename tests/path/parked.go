// SPDX-License-Identifier: GPL-2.0

// A goroutine that keeps to its thread waits for another's work.
package main

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

func init() { runtime.LockOSThread() }

//go:noinline
func slowWork() (sum int) {
	for i := 0; i < 50000000; i++ {
		sum += i ^ sum
	}
	return sum
}

func main() {
	done := make(chan int)
	start := time.Now()
	go func() { done <- slowWork() }()
	<-done
	fmt.Fprintf(os.Stderr, "slow_work %.3f\n", time.Since(start).Seconds()*1e3)
}
