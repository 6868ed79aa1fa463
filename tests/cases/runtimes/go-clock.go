// Goroutines that read the clock, allocate and hand work over: the vDSO, systemstack and mcall.
// build: go build -o "$OUT" "$SOURCE"
// chain: main.hot main.middle main.worker
// entry: runtime\.(goexit|mstart|mcall|rt0_go|clone|morestack)
package main

import (
	"sync"
	"time"
)

var kept [64][]byte

//go:noinline
func hot(turn int) {
	for i := 0; i < 200; i++ {
		time.Now()
	}
	kept[turn%len(kept)] = make([]byte, 40000)
}

//go:noinline
func middle(turn int) {
	hot(turn)
}

//go:noinline
func worker(turns chan int, done *sync.WaitGroup) {
	for turn := range turns {
		middle(turn)
	}
	done.Done()
}

func main() {
	var done sync.WaitGroup
	turns := make(chan int)
	for i := 0; i < 4; i++ {
		done.Add(1)
		go worker(turns, &done)
	}
	for turn, end := 0, time.Now().Add(2*time.Second); time.Now().Before(end); turn++ {
		turns <- turn
	}
	close(turns)
	done.Wait()
}
