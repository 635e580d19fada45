package helper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// confine leaves the network, gives up the privileges that an ordinary container lacks, and goes on as the helper with
// the given arguments. Most of that is per thread, and exec keeps the calling thread's.
func confine(o Offline, args []string) (int, error) {
	runtime.LockOSThread()
	if err := leaveNetwork(); err != nil {
		return 0, fmt.Errorf("leave the network: %w", err)
	}
	if err := protectKernel(true); err != nil {
		return 0, err
	}
	if err := filterSystemCalls(o.Filter); err != nil {
		return 0, err
	}

	// A privileged container's cgroup lets it open any device that it can make.
	if err := dropCapabilities(^DefaultCapabilities | capabilitySet("mknod")); err != nil {
		return 0, err
	}
	return 0, syscall.Exec(self, append([]string{Name}, args...), os.Environ())
}

// nest leaves the network if the probe has none, and goes on as a probe whose every thread has left it.
func nest(noNetwork bool, _ []string) (int, error) {
	runtime.LockOSThread()
	if noNetwork {
		if err := makeOwnNetwork(); err != nil {
			return 0, fmt.Errorf("%s: leave the network: %w", CannotNest, err)
		}
	}
	return 0, syscall.Exec(self, []string{Name, verbNestedProbe}, os.Environ())
}

// makeOwnNetwork lets any user bind any port and send pings, as Docker does. The settings are those of the calling
// thread's network, so this is the one place where they may be changed: any other network may be the host's.
func makeOwnNetwork() error {
	if err := leaveNetwork(); err != nil {
		return err
	}

	for name, value := range map[string]string{"ip_unprivileged_port_start": "0", "ping_group_range": "0 2147483647"} {
		// An old kernel lacks the first, and a user namespace lacks the groups of the second.
		err := os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	return nil
}

// leaveNetwork moves the calling thread to a new network, which has only loopback.
func leaveNetwork() error {
	if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
		return err
	}

	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)

	request := struct {
		name  [syscall.IFNAMSIZ]byte
		flags uint16
		_     [22]byte
	}{name: [syscall.IFNAMSIZ]byte{'l', 'o'}, flags: syscall.IFF_UP | syscall.IFF_LOOPBACK | syscall.IFF_RUNNING}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(fd), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return errno
	}
	return nil
}
