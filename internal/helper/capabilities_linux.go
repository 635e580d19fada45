package helper

import (
	"errors"
	"fmt"
	"syscall"
	"unsafe"
)

// threadCapabilities is the kernel's form of a thread's sets, in two halves of 32 bits.
type threadCapabilities [2]struct{ effective, permitted, inheritable uint32 }

// editCapabilities changes the sets of the calling thread.
func editCapabilities(edit func(*threadCapabilities)) error {
	const version3 = 0x20080522
	header := struct{ version, pid uint32 }{version: version3}

	var sets threadCapabilities
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return fmt.Errorf("read the capabilities: %w", errno)
	}
	edit(&sets)
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return fmt.Errorf("set the capabilities: %w", errno)
	}
	return nil
}

// dropCapabilities takes capabilities out of the bounding and inheritable sets, which decide what the next exec grants.
func dropCapabilities(drop CapabilitySet) error {
	if drop == 0 {
		return nil
	}

	for n := range 64 {
		if !drop.Has(n) {
			continue
		}
		// EINVAL is for a capability that this kernel does not have.
		if err := prctl(syscall.PR_CAPBSET_DROP, uintptr(n)); err != nil && !errors.Is(err, syscall.EINVAL) {
			return fmt.Errorf("drop capability %d: %w", n, err)
		}
	}

	return editCapabilities(func(sets *threadCapabilities) {
		sets[0].inheritable = 0
		sets[1].inheritable = 0
	})
}

// keepOnly gives up the other capabilities at once, so that they do not count for the exec itself.
func keepOnly(keep CapabilitySet) error {
	return editCapabilities(func(sets *threadCapabilities) {
		for half := range sets {
			mask := uint32(keep >> (32 * half))
			sets[half].effective &= mask
			sets[half].permitted &= mask
		}
	})
}

// availableCapabilities is the bounding set, beyond which no child can go.
func availableCapabilities() CapabilitySet {
	var set CapabilitySet
	for n := range Capabilities {
		if held, _ := rawSyscall(syscall.SYS_PRCTL, syscall.PR_CAPBSET_READ, uintptr(n), 0); held == 1 {
			set |= 1 << n
		}
	}
	return set
}
