// One call works, and then waits while another goroutine works.
package main

var sink int

//go:noinline
func work() {
	for i := 0; i < 50_000_000; i++ {
		sink += i
	}
}

//go:noinline
func other(done chan<- bool) {
	work()
	done <- true
}

//go:noinline
func handle() {
	work()
	done := make(chan bool)
	go other(done)
	<-done
}

func main() {
	handle()
}
