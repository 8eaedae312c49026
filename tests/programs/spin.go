package main

import "time"

var sink uint64

//go:noinline
func leaf() {
	for end := time.Now().Add(300 * time.Millisecond); time.Now().Before(end); {
		for i := uint64(0); i < 1000000; i++ {
			sink += i
		}
	}
}

//go:noinline
func middle() {
	leaf()
	sink++
}

func main() {
	middle()
}
