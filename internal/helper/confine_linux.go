package helper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"
)

// kept is what a container has by default, less mknod: a privileged container's cgroup lets it open any device.
var kept = strings.Fields("chown dac_override fowner fsetid kill setgid setuid setpcap net_bind_service net_raw sys_chroot audit_write setfcap")

// confine starts with all privileges, uses them for what was asked, gives up those that an ordinary container lacks,
// and goes on as the helper with the given arguments. All of it is per thread, and exec keeps the calling thread's.
func confine(c Confinement, args []string) (int, error) {
	runtime.LockOSThread()
	if c.NoNetwork {
		if err := leaveNetwork(); err != nil {
			return 0, fmt.Errorf("leave the network: %w", err)
		}
	}
	if err := protectKernelFiles(); err != nil {
		return 0, fmt.Errorf("protect /proc, /sys and /dev: %w", err)
	}
	if c.ReadOnlyRoot {
		if err := remountReadOnly("/"); err != nil {
			return 0, fmt.Errorf("make the root read-only: %w", err)
		}
	}
	if err := filterSystemCalls(); err != nil {
		return 0, fmt.Errorf("filter system calls: %w", err)
	}
	var drop []int
	for n := range 64 {
		if n >= len(Capabilities) || !slices.Contains(kept, Capabilities[n]) {
			drop = append(drop, n)
		}
	}
	if err := dropCapabilities(drop); err != nil {
		return 0, err
	}
	return 0, syscall.Exec(self, append([]string{Name}, args...), os.Environ())
}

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

func remountReadOnly(path string) error {
	return syscall.Mount("", path, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
}

// protectKernelFiles restores the read-only and masked paths of the OCI runtime defaults.
func protectKernelFiles() error {
	// A new sysfs also lists the interfaces of the new network namespace, not the old.
	errs := []error{syscall.Mount("tmpfs", "/sys", "tmpfs", syscall.MS_RDONLY, ""), syscall.Mount("sysfs", "/sys", "sysfs", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""), remountReadOnly("/sys")}
	for path := range strings.FieldsSeq("/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger") {
		if _, err := os.Stat(path); err == nil {
			errs = append(errs, syscall.Mount(path, path, "", syscall.MS_BIND, ""), remountReadOnly(path))
		}
	}
	for path := range strings.FieldsSeq(`/proc/acpi /proc/asound /proc/kcore /proc/keys /proc/latency_stats /proc/timer_list
		/proc/timer_stats /proc/sched_debug /proc/scsi /sys/firmware /sys/devices/virtual/powercap`) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			errs = append(errs, syscall.Mount("tmpfs", path, "tmpfs", syscall.MS_RDONLY, ""))
		} else if err == nil {
			errs = append(errs, syscall.Mount(os.DevNull, path, "", syscall.MS_BIND, ""))
		}
	}
	ordinary := strings.Fields("null zero full random urandom tty console ptmx")
	errs = append(errs, fs.WalkDir(os.DirFS("/dev"), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "pts" || name == "pipes" || name == "shm" || name == "mqueue":
			return fs.SkipDir
		case d.Type()&fs.ModeDevice != 0 && !slices.Contains(ordinary, name):
			return os.Remove("/dev/" + name)
		}
		return nil
	}))
	return errors.Join(errs...)
}

// dropCapabilities takes capabilities out of the bounding and inheritable sets, which decide what the next exec grants.
func dropCapabilities(numbers []int) error {
	if len(numbers) == 0 {
		return nil
	}
	for _, n := range numbers {
		// EINVAL is for a capability that this kernel does not have.
		if err := prctl(syscall.PR_CAPBSET_DROP, uintptr(n), 0); err != nil && !errors.Is(err, syscall.EINVAL) {
			return fmt.Errorf("drop capability %d: %w", n, err)
		}
	}
	header := struct{ version, pid uint32 }{version: 0x20080522}
	var sets [2]struct{ effective, permitted, inheritable uint32 }
	for _, call := range []uintptr{syscall.SYS_CAPGET, syscall.SYS_CAPSET} {
		if _, _, errno := syscall.RawSyscall(call, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
			return fmt.Errorf("clear the inheritable capabilities: %w", errno)
		}
		sets[0].inheritable, sets[1].inheritable = 0, 0
	}
	return nil
}
