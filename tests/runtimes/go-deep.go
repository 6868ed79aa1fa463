// Goroutines with far more stack than the dump of an unknown one holds. Each new one grows its
// stack, through morestack, and reads the clock, on the thread's stack.
// build: go build -o "$OUT" "$SOURCE"
// chain: main.hot main.descend main.descend main.worker
// entry: runtime\.(goexit|mstart|mcall|rt0_go|clone|morestack)
package main

import "time"

//go:noinline
func hot() {
	for i := 0; i < 5000; i++ {
		time.Now()
	}
}

//go:noinline
func descend(depth int) int {
	var room [64]byte

	if depth == 0 {
		hot()
		return 0
	}
	room[depth%len(room)] = 1
	return descend(depth-1) + int(room[0])
}

//go:noinline
func worker(done chan int) {
	done <- descend(200)
}

func main() {
	done := make(chan int)
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
		go worker(done)
		<-done
	}
}
