// Calls that grow their stacks, sleep and panic.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func grow(depth int) int {
	var frame [256]int
	if depth == 0 {
		return 0
	}
	frame[depth%256] = grow(depth-1) + 1
	return frame[depth%256]
}

//go:noinline
func serve(request int) int {
	if request%10 == 0 {
		panic("refused")
	}
	time.Sleep(5 * time.Millisecond)
	return grow(300)
}

func main() {
	var group sync.WaitGroup
	results := make([]int, 100)
	for request := range results {
		group.Add(1)
		go func(request int) {
			defer group.Done()
			defer func() { _ = recover() }()
			results[request] = serve(request)
		}(request)
	}
	group.Wait()
	sum := 0
	for _, result := range results {
		sum += result
	}
	fmt.Println(sum)
}
