package helper

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// listener is a TCP socket that waits for connections.
type listener struct {
	address netip.Addr
	socket  string // as a link in /proc/PID/fd names it
}

// listenersOn lists those of the whole network, which may be the host's.
func listenersOn(port uint16) []listener {
	const addressAt, stateAt, inodeAt, listening = 1, 3, 9, "0A"

	var found []listener
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // a kernel need not have IPv6
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) <= inodeAt || fields[stateAt] != listening {
				continue
			}
			if address, ok := strings.CutSuffix(fields[addressAt], fmt.Sprintf(":%04X", port)); ok {
				found = append(found, listener{parseKernelAddress(address), "socket:[" + fields[inodeAt] + "]"})
			}
		}
	}
	return found
}

// parseKernelAddress reads an address that was printed as words of 32 bits, in the processor's byte order.
func parseKernelAddress(text string) netip.Addr {
	raw, _ := hex.DecodeString(text)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	address, _ := netip.AddrFromSlice(raw)
	return address.Unmap()
}

// claim ranks the listeners that a connection could reach, as the kernel does. It is 0 for one that it cannot reach.
func (l listener) claim(target netip.Addr) int {
	switch {
	case l.address == target:
		return 3
	case l.address.IsUnspecified() && l.address.Is4() == target.Is4():
		return 2
	case l.address == netip.IPv6Unspecified():
		return 1
	}
	return 0
}

// reachesOwn reports whether a connection to the address would be answered by one of the given sockets.
func reachesOwn(target netip.Addr, listeners []listener, own map[string]bool) bool {
	best, ours := 0, false
	for _, l := range listeners {
		switch claim := l.claim(target); {
		case claim > best:
			best, ours = claim, own[l.socket]
		case claim == best:
			ours = ours && own[l.socket]
		}
	}
	return ours
}

// ownSockets lists what the processes of the probe have open.
func ownSockets() map[string]bool {
	sockets := map[string]bool{}
	_ = onOwnThread(func() error {
		for pid, s := range descendants() {
			// Without sys_ptrace, even root sees only the descriptors of the user that it acts as.
			if !availableCapabilities().Has(Capability("sys_ptrace")) {
				_ = syscall.Setfsgid(int(s.ids("Gid")[0]))
				_ = syscall.Setfsuid(int(s.ids("Uid")[0]))
			}

			folder := fmt.Sprintf("/proc/%d/fd/", pid)
			entries, _ := os.ReadDir(folder) // it may have just exited
			for _, entry := range entries {
				if target, err := os.Readlink(folder + entry.Name()); err == nil {
					sockets[target] = true
				}
			}
		}
		return nil
	})
	return sockets
}

// loopbackAddresses gives what a host stands for, or nil if it is another machine.
func loopbackAddresses(host string) []netip.Addr {
	address, err := netip.ParseAddr(host)
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	switch {
	case name == "localhost" || strings.HasSuffix(name, ".localhost") || err == nil && address.IsUnspecified():
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	case err == nil && address.IsLoopback():
		return []netip.Addr{address.Unmap()}
	}
	return nil
}

// dial connects as the container would in a network of its own: on loopback, only its own listeners exist.
func (c Confinement) dial(ctx context.Context, network, address string) (net.Conn, error) {
	var dialer net.Dialer
	host, portText, _ := net.SplitHostPort(address)
	targets := loopbackAddresses(host)
	port, err := strconv.ParseUint(portText, 10, 16)
	if targets == nil || err != nil {
		return dialer.DialContext(ctx, network, address)
	}

	var listeners []listener
	var own map[string]bool
	if !c.NoNetwork {
		listeners = listenersOn(uint16(port))
	}
	if listeners != nil {
		own = ownSockets()
	}

	for _, target := range targets {
		if !c.NoNetwork && !reachesOwn(target, listeners, own) {
			continue
		}
		if conn, err := dialer.DialContext(ctx, network, net.JoinHostPort(target.String(), portText)); err == nil {
			return conn, nil
		}
	}
	return nil, syscall.ECONNREFUSED
}
