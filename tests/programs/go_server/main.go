// A server and its client, on loopback. Each handler leaves its goroutine's stack in another way. `first` and `second`
// have frames of one size, so that only their return addresses tell them apart.
package main

/*
void c_computes(int rounds);
void c_calls_back(void);
void c_sleeps(void);
*/
import "C"

import (
	"net"
	"os"
	"runtime"
	"time"
)

var sink int
var kept []byte

//go:noinline
func frameless(rounds int) {
	for i := 0; i < rounds; i++ {
		sink += i
	}
}

//export calledBack
func calledBack() {
	frameless(500000)
}

//go:noinline
func asksRuntime() {
	var callers [16]uintptr
	for i := 0; i < 500; i++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func asksTime() {
	for i := 0; i < 8000; i++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func first() {
	asksRuntime()
	C.c_computes(500000)
}

//go:noinline
func second() {
	asksTime()
	C.c_computes(500000)
}

//go:noinline
func callsBack() {
	C.c_calls_back()
}

//go:noinline
func sleeps() {
	C.c_sleeps()
}

func handle(connection net.Conn) {
	first()
	second()
	callsBack()
	sleeps()
	kept = make([]byte, 1<<18)
	connection.Write(kept[:1000])
	connection.Close()
}

func serve(listener net.Listener) {
	for {
		connection, _ := listener.Accept()
		go handle(connection)
	}
}

func main() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go serve(listener)
	duration, _ := time.ParseDuration(os.Args[1])
	for start := time.Now(); time.Since(start) < duration; {
		connection, _ := net.Dial("tcp", listener.Addr().String())
		connection.Read(make([]byte, 1000))
		connection.Close()
	}
}
