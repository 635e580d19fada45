package helper

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListenersAreReadFromTheKernel(t *testing.T) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer socket.Close()
	address := netip.MustParseAddrPort(socket.Addr().String())

	var found []netip.Addr
	for _, l := range listenersOn(address.Port()) {
		found = append(found, l.address)
	}
	assert.Contains(t, found, address.Addr())
}

// On a network that is shared with the host, another's listener must never pass for the container's.
func TestReachesOwn(t *testing.T) {
	ours := func(address string) listener { return listener{netip.MustParseAddr(address), "ours"} }
	theirs := func(address string) listener { return listener{netip.MustParseAddr(address), "theirs"} }

	for _, test := range []struct {
		name      string
		listeners []listener
		want      bool
	}{
		{"no listener", nil, false},
		{"ours on the address", []listener{ours("127.0.0.1")}, true},
		{"ours on every IPv4 address", []listener{ours("0.0.0.0")}, true},
		{"ours on every address", []listener{ours("::")}, true},
		{"ours on another address", []listener{ours("127.0.0.2")}, false},
		{"theirs alone", []listener{theirs("0.0.0.0")}, false},
		{"theirs is closer", []listener{ours("0.0.0.0"), theirs("127.0.0.1")}, false},
		{"ours is closer", []listener{theirs("::"), ours("0.0.0.0")}, true},
		{"both share the port", []listener{ours("0.0.0.0"), theirs("0.0.0.0")}, false},
	} {
		got := reachesOwn(netip.MustParseAddr("127.0.0.1"), test.listeners, map[string]bool{"ours": true})
		assert.Equal(t, test.want, got, test.name)
	}
}
