package localcluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// reserved keeps the garbage collector from closing the sockets that mark ports as taken.
var reserved sync.Map

// FreeAddress returns a loopback host:port that stays free for a child program, also across its restarts.
//
// The port lies below the range that the kernel gives to outgoing connections. A UDP socket on the same
// number reserves it against other callers, in any process, until this process ends.
func FreeAddress() (string, error) {
	var err error
	for range 1000 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(20000+rand.IntN(10000)))
		var mark net.PacketConn
		if mark, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", address); err != nil {
			_ = mark.Close()
			continue
		}
		reserved.Store(address, mark)
		return address, probe.Close()
	}
	return "", fmt.Errorf("find a free loopback port: %w", err)
}
