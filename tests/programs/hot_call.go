// `costly` is too large for Go to inline, unless a profile shows that its call is hot.
package main

import "time"

var table [64]int

func costly(value int) int {
	for i := 0; i < 3; i++ {
		value += table[value&63] * 3
		value ^= table[(value>>3)&63] + value>>5
		value += table[(value>>7)&63] ^ value<<2
		value ^= table[(value>>9)&63] - value>>11
		value += table[(value>>4)&63] | value<<6
		value ^= table[(value>>2)&63] + value>>13
		value += table[(value>>8)&63] ^ value<<9
	}
	return value
}

func main() {
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		for i := 0; i < 100000; i++ {
			table[i&63] = costly(i)
		}
	}
}
