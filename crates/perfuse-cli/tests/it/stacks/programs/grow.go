// Starts one goroutine after another, each of which outgrows its stack several times.
package main

import (
	"sync"
	"syscall"
)

//go:noinline
func descend(levels int, outer *[100]int) {
	own := *outer
	if levels > 0 {
		descend(levels-1, &own)
	}
}

func main() {
	var usage syscall.Rusage
	for syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil && usage.Utime.Nano() < 600e6 {
		var group sync.WaitGroup
		group.Add(1)
		go func() {
			defer group.Done()
			descend(500, new([100]int))
		}()
		group.Wait()
	}
}
