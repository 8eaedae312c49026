// Like probed.c's steps, in goroutines whose stacks grow and which change threads within a call.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
)

const goroutines, depth = 8, 25

type worker struct{ result uint64 }

//go:noinline
func (w *worker) step(left int) uint64 {
	var room [64]uint64
	room[left] = w.result
	if left > 1 {
		return w.step(left-1)*31 + room[w.result%64]
	}
	runtime.Gosched()
	return w.result + 7
}

func main() {
	if len(os.Args) > 3 {
		fmt.Println("ready")
		bufio.NewReader(os.Stdin).ReadString('\n')
	}
	count, _ := strconv.Atoi(os.Args[2])
	rounds, results := count/goroutines/depth, make(chan uint64)
	for i := 0; i < goroutines; i++ {
		go func(w *worker) {
			for round := 0; round < rounds; round++ {
				w.result = w.step(depth)
			}
			results <- w.result
		}(&worker{uint64(i)})
	}
	var result uint64
	for i := 0; i < goroutines; i++ {
		result ^= <-results
	}
	fmt.Printf("step %d\nresult %d\n", rounds*goroutines*depth, result)
}
