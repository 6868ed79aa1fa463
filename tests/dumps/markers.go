// SPDX-License-Identifier: GPL-2.0

// Fills the heap with numbered markers, between the stacks of goroutines that never read them.
package main

import (
	"sync"
	"syscall"
	"time"
)

const magic = 0x2152454b52414d21 // "!MARKER!"

var (
	blocks [][]uint64
	serial uint64
)

//go:noinline
func addMarkers() {
	block := make([]uint64, 4096)
	for i := 0; i < len(block); i += 2 {
		serial++
		block[i], block[i+1] = magic, serial
	}
	blocks = append(blocks, block)
}

//go:noinline
func hot() (sum int) {
	for i := 0; i < 1000000; i++ {
		sum += i
	}
	return sum
}

// Runs on its own stack, on the thread's, and waits in a system call.
func worker(start chan bool, done *sync.WaitGroup) {
	<-start
	for turn := 0; turn < 4; turn++ {
		hot()
		for i := 0; i < 200; i++ {
			time.Now()
		}
		syscall.Nanosleep(&syscall.Timespec{Nsec: 2000000}, nil)
	}
	done.Done()
}

func main() {
	var done sync.WaitGroup
	start := make(chan bool)
	for i := 0; i < 64; i++ {
		addMarkers()
		done.Add(1)
		go worker(start, &done)
	}
	addMarkers()
	close(start)
	done.Wait()
}
