package main

import "syscall"

var sink uint64

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

//go:noinline
func leaf() {
	for end := cpuNanoseconds() + 300e6; cpuNanoseconds() < end; {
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
