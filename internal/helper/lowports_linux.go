package helper

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"unsafe"
)

// Docker lets any user bind a port below 1024, through a setting of the container's network. A probe with a network
// may share the host's, whose settings are not ours to change, and a capability would show in the process. So the
// kernel is asked to hand each bind to the helper, which does those for low ports itself. See seccomp_unotify(2).

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id            uint64
	thread, flags uint32
	number, arch  uint32
	pointer       uint64
	args          [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// allowLowPorts holds for what the calling thread starts. Before Linux 5.19 it does nothing.
func allowLowPorts() {
	const (
		load, equal, ret = syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS, syscall.BPF_JMP | syscall.BPF_JEQ, syscall.BPF_RET
		numberAt, archAt = 0, 4
		notify, allow    = 0x7fc00000, 0x7fff0000
		// The second keeps a signal from restarting a bind that the helper has already done.
		newListener, waitKillable = 1 << 3, 1 << 5
	)
	listener, err := installFilter([]syscall.SockFilter{
		{Code: load, K: archAt}, {Code: equal, K: native.audit, Jf: 3},
		{Code: load, K: numberAt}, {Code: equal, K: uint32(native.bind), Jf: 1},
		{Code: ret, K: notify},
		{Code: ret, K: allow},
	}, newListener|waitKillable)
	if err == nil {
		go serveBinds(listener)
	}
}

func serveBinds(listener uintptr) {
	const receive, send, carryOn = 0xc0502100, 0xc0182101, 1
	defer syscall.Close(int(listener))

	for awaitNotification(listener) {
		var n notification
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, listener, receive, uintptr(unsafe.Pointer(&n))); errno != 0 {
			continue // the caller was interrupted
		}

		answer := response{id: n.id, flags: carryOn}
		if errno, done := n.bindLowPort(); done {
			answer = response{id: n.id, errno: -int32(errno)}
		}
		_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, listener, send, uintptr(unsafe.Pointer(&answer))) // the caller may be gone
	}
}

// awaitNotification is false once no process is left under the filter.
func awaitNotification(listener uintptr) bool {
	const readable = 1
	poll := struct {
		fd               int32
		wanted, happened int16
	}{fd: int32(listener), wanted: readable}

	for {
		_, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, 0, 0, 0, 0)
		if errno != syscall.EINTR {
			return errno == 0 && poll.happened&readable != 0
		}
	}
}

// bindLowPort is not done for any other address, and then the kernel carries on as if it had not asked.
func (n notification) bindLowPort() (result syscall.Errno, done bool) {
	address, err := n.address()
	if err != nil || len(address) < syscall.SizeofSockaddrInet4 {
		return 0, false
	}
	family := binary.NativeEndian.Uint16(address)
	port := binary.BigEndian.Uint16(address[2:])
	if family != syscall.AF_INET && family != syscall.AF_INET6 || port == 0 || port >= 1024 {
		return 0, false
	}

	socket, err := n.socket()
	if err != nil {
		return 0, false
	}
	defer syscall.Close(int(socket))

	_, _, result = syscall.Syscall(native.bind, socket, uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)))
	return result, true
}

func (n notification) address() ([]byte, error) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.thread))
	if err != nil {
		return nil, err
	}
	defer memory.Close()

	address := make([]byte, min(uint32(n.args[2]), syscall.SizeofSockaddrInet6))
	_, err = memory.ReadAt(address, int64(n.args[1]))
	return address, err
}

// socket gives a copy of the caller's descriptor.
func (n notification) socket() (uintptr, error) {
	const pidfdOpen, pidfdGetFD = 434, 438

	pid, err := strconv.Atoi(readStatus(int(n.thread))["Tgid"])
	if err != nil {
		return 0, err
	}
	process, err := rawSyscall(pidfdOpen, uintptr(pid), 0, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(int(process))

	return rawSyscall(pidfdGetFD, process, uintptr(n.args[0]), 0)
}
