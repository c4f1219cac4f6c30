package manager

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// heapGrowth is half of Go's default, because a large heap is mostly caches that seldom change.
	heapGrowth = 50
	// heapFloor is allocated and never touched. Without it, a small heap is collected many times a second in a burst.
	heapFloor = 40 << 20
)

// tuneCollector sets the garbage collector up, unless GOGC does, until release is called.
func tuneCollector() (release func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(heapGrowth)
	floor := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(floor) }
}
