// Calls `hot` until its exits have moved, and then lets it panic. With so many defers, none is open-coded.
package main

import (
	"fmt"
	"time"
)

const rounds, callsInRound = 30, 100

//go:noinline
func hot(panics bool) {
	if panics {
		panic("planned")
	}
}

func nothing() {}

// A recovery goes on at the instruction after the call.
//
//go:noinline
func recovers(panics bool) {
	defer func() { recover() }()
	defer nothing()
	defer nothing()
	defer nothing()
	defer nothing()
	defer nothing()
	defer nothing()
	defer nothing()
	defer nothing()
	hot(panics)
}

func main() {
	for round := 1; round <= rounds; round++ {
		for i := 0; i < callsInRound; i++ {
			recovers(round == rounds)
		}
		time.Sleep(10 * time.Millisecond)
	}
	recovers(false)
	fmt.Printf("calls %d\npanics %d\n", rounds*callsInRound+1, callsInRound)
}
