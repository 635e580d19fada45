package helper

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"
)

// architecture has the numbers that the filter needs, from the kernel's system call tables.
type architecture struct {
	audit                  uint32
	clone, unshare, socket uint32
	denied                 []uint32 // add_key, request_key, keyctl, perf_event_open, bpf, userfaultfd, syslog
}

var architectures = map[string]architecture{
	"amd64": {0xc000003e, 56, 272, 41, []uint32{248, 249, 250, 298, 321, 323, 103}},
	"arm64": {0xc00000b7, 220, 97, 198, []uint32{217, 218, 219, 241, 280, 282, 116}},
}

// filterSystemCalls refuses the calls that need no capability and that a container's default profile refuses all the
// same: user namespaces, key rings, BPF, perf events, io_uring, and vsock, which no network namespace contains.
func filterSystemCalls() error {
	arch, ok := architectures[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("no filter for %s", runtime.GOARCH)
	}
	const (
		load, ret                      = syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS, syscall.BPF_RET | syscall.BPF_K
		equal, atLeast, hasBits        = syscall.BPF_JMP | syscall.BPF_JEQ, syscall.BPF_JMP | syscall.BPF_JGE, syscall.BPF_JMP | syscall.BPF_JSET
		numberAt, archAt, firstArgAt   = 0, 4, 16
		allow, errno                   = 0x7fff0000, 0x00050000
		refuse, unknown                = errno | uint32(syscall.EPERM), errno | uint32(syscall.ENOSYS)
		ioUringSetup, clone3, x32Calls = 425, 435, 0x40000000
		afVsock, modeFilter            = 40, 2
	)
	type op = syscall.SockFilter
	program := []op{
		{Code: load, K: archAt}, {Code: equal, K: arch.audit, Jt: 1}, {Code: ret, K: unknown},
		{Code: load, K: numberAt}, {Code: atLeast, K: x32Calls, Jf: 1}, {Code: ret, K: unknown},
		// A filter cannot read clone3's flags. C libraries fall back to clone.
		{Code: equal, K: clone3, Jf: 1}, {Code: ret, K: unknown},
		{Code: equal, K: ioUringSetup, Jf: 1}, {Code: ret, K: unknown},
	}
	for _, n := range arch.denied {
		program = append(program, op{Code: equal, K: n, Jf: 1}, op{Code: ret, K: refuse})
	}
	byArgument := func(call uint32, test uint16, value uint32) {
		program = append(program, op{Code: equal, K: call, Jf: 4}, op{Code: load, K: firstArgAt},
			op{Code: test, K: value, Jf: 1}, op{Code: ret, K: refuse}, op{Code: ret, K: allow})
	}
	byArgument(arch.clone, hasBits, syscall.CLONE_NEWUSER)
	byArgument(arch.unshare, hasBits, syscall.CLONE_NEWUSER)
	byArgument(arch.socket, equal, afVsock)
	program = append(program, op{Code: ret, K: allow})
	filter := syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, e := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_SECCOMP, modeFilter, uintptr(unsafe.Pointer(&filter))); e != 0 {
		return e
	}
	return nil
}
