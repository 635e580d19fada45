package helper

import (
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"
	"unsafe"
)

// filterSystemCalls puts the calling thread, and all that it starts, under a compiled seccomp program.
func filterSystemCalls(compiled []byte) error {
	program := make([]syscall.SockFilter, len(compiled)/syscall.SizeofSockFilter)
	if len(program) == 0 {
		return errors.New("no seccomp filter was given")
	}
	if _, err := binary.Decode(compiled, binary.LittleEndian, program); err != nil {
		return err
	}

	_, err := installFilter(program, 0)
	return err
}

// installFilter gives a descriptor, if the flags ask for one.
func installFilter(program []syscall.SockFilter, flags uintptr) (uintptr, error) {
	const setModeFilter = 1
	filter := syscall.SockFprog{Len: uint16(len(program)), Filter: &program[0]}

	fd, _, errno := syscall.RawSyscall(native.seccomp, setModeFilter, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, fmt.Errorf("filter system calls: %w", errno)
	}
	return fd, nil
}
