package dockertest

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Listen opens a port on the daemon's own loopback, for a registry that it is to pull from or push to.
func (d *Daemon) Listen(t *testing.T) net.Listener {
	t.Helper()
	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", d.pid(t)))
	require.NoError(t, err)
	defer network.Close()

	var listener net.Listener
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine

		var err error
		listener, err = listenWithin(network)
		done <- err
	}()
	require.NoError(t, <-done)

	t.Cleanup(func() { listener.Close() })
	return listener
}

// pid asks the daemon's socket who is behind it.
func (d *Daemon) pid(t *testing.T) int32 {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(socket)

	require.NoError(t, unix.Connect(socket, &unix.SockaddrUnix{Name: d.socket()}))
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	require.NoError(t, err)
	return peer.Pid
}

// listenWithin moves the calling thread into a network namespace, and brings its loopback up.
func listenWithin(network *os.File) (net.Listener, error) {
	if err := unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err != nil {
		return nil, err
	}

	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)

	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return nil, err
	}
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback); err != nil {
		return nil, err
	}

	return net.Listen("tcp", "127.0.0.1:0")
}
