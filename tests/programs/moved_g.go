// As in a Go library, C has the place below the thread pointer where a usual Go program has its g.
// The runtime walks a stack on the thread's own stack, away from the goroutine's.
package main

// _Thread_local long own_storage[8];
import "C"

import "runtime"

//go:noinline
func asksRuntime() {
	var callers [8]uintptr
	for i := 0; i < 100; i++ {
		runtime.Callers(0, callers[:])
	}
}

func main() {
	done := make(chan bool)
	go func() {
		for i := 0; i < 5000; i++ {
			asksRuntime()
		}
		done <- true
	}()
	<-done
}
