// Go calls C, which calls Go: from the goroutine's stack to the thread's, and back.
// build: go build -o "$OUT" "$SOURCE"
// chain: main.hot runtime.cgocallback ^in_c$ runtime.asmcgocall main.worker main.main
// entry: runtime\.(goexit|mstart|mcall|rt0_go|clone|morestack)
// needs: defer
package main

/*
void callback(void);
__attribute__((noinline)) static void in_c(void)
{
	callback();
	__asm__ volatile("");
}
*/
import "C"

import "time"

var sum int

//go:noinline
func hot() {
	for i := 0; i < 1000000; i++ {
		sum += i
	}
}

//export callback
func callback() {
	hot()
}

//go:noinline
func worker() {
	C.in_c()
}

func main() {
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
		worker()
	}
}
