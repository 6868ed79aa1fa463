// A stripped Go program that calls C, which runs on the thread's stack, not the goroutine's.
// build: go build -ldflags=-s -o "$OUT" "$SOURCE"
// chain: msort|qsort runtime.asmcgocall main.worker main.main
// entry: runtime\.(goexit|mstart|mcall|rt0_go|clone|morestack)
// needs: defer
package main

/*
#include <stdlib.h>
static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}
static void sort(int *numbers, int count)
{
	qsort(numbers, count, sizeof(int), compare);
}
*/
import "C"

import "time"

//go:noinline
func worker() {
	numbers := make([]C.int, 20000)
	for i := range numbers {
		numbers[i] = C.int(i * 7919 % 20011)
	}
	C.sort(&numbers[0], C.int(len(numbers)))
}

func main() {
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
		worker()
	}
}
