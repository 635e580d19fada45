package helper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// The paths that Docker makes read-only, those that it hides, and the devices that it gives.
var (
	readOnlyInProc  = []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
	maskedInSys     = []string{"/sys/firmware", "/sys/devices/virtual/powercap"}
	ordinaryDevices = []string{"null", "zero", "full", "random", "urandom", "tty", "console", "ptmx"}
	maskedInProc    = []string{
		"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats",
		"/proc/timer_list", "/proc/timer_stats", "/proc/sched_debug", "/proc/scsi",
	}
)

// noSuidDevExec are the flags of a mount that holds only plain data.
const noSuidDevExec = syscall.MS_NOSUID | syscall.MS_NODEV | syscall.MS_NOEXEC

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := syscall.Mount(source, target, kind, flags, options); err != nil {
		return &fs.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}

// restrictMount adds flags to one mount of this namespace. The file system beneath it is not changed.
func restrictMount(path string, flags uintptr) error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	kept := uintptr(stat.Flags) & (noSuidDevExec | syscall.MS_RDONLY)
	return mount("", path, "", syscall.MS_BIND|syscall.MS_REMOUNT|kept|flags, "")
}

// restrictMounts is restrictMount for each mount that is chosen, and that no other covers.
func restrictMounts(flags uintptr, chosen func(path string) bool) error {
	table, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return err
	}

	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		path := unescape.Replace(strings.Fields(line)[4])
		if !chosen(path) {
			continue
		}
		err := restrictMount(path, flags)
		covered := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EINVAL)
		if err != nil && !covered {
			return err
		}
	}
	return nil
}

// protectKernel makes /proc, /sys and /dev of a privileged container what they are in an ordinary one.
func protectKernel(newNetwork bool) error {
	if err := mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	if newNetwork {
		if err := renewSys(); err != nil {
			return err
		}
	}

	inSys := func(path string) bool { return strings.HasPrefix(path+"/", "/sys/") }
	return errors.Join(restrictMounts(syscall.MS_RDONLY, inSys), mask(maskedInSys), protectProc(), removeDevices())
}

// renewSys mounts a /sys that lists the interfaces of the new network. It keeps the old one's cgroups, from which
// language runtimes read their limits.
func renewSys() error {
	const cgroups = "/sys/fs/cgroup"
	old, err := os.Open(cgroups)
	hasCgroups := err == nil
	if hasCgroups {
		defer old.Close()
	}

	// The kernel refuses a file system right on top of the same one, so a tmpfs goes between them.
	err = errors.Join(mount("tmpfs", "/sys", "tmpfs", syscall.MS_RDONLY, ""), mount("sysfs", "/sys", "sysfs", noSuidDevExec, ""))
	if err != nil || !hasCgroups {
		return err
	}
	return mount(fmt.Sprint("/proc/self/fd/", old.Fd()), cgroups, "", syscall.MS_BIND|syscall.MS_REC, "")
}

// mountProc gives a new PID namespace its /proc.
func mountProc() error {
	if err := mount("proc", "/proc", "proc", noSuidDevExec, ""); err != nil {
		return err
	}
	return protectProc()
}

func protectProc() error {
	var errs []error
	for _, path := range readOnlyInProc {
		if _, err := os.Stat(path); err == nil {
			errs = append(errs, mount(path, path, "", syscall.MS_BIND, ""), restrictMount(path, syscall.MS_RDONLY))
		}
	}
	return errors.Join(append(errs, mask(maskedInProc))...)
}

// mask covers each path with an empty folder or file.
func mask(paths []string) error {
	var errs []error
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case err != nil: // not every kernel has each
		case info.IsDir():
			errs = append(errs, mount("tmpfs", path, "tmpfs", syscall.MS_RDONLY, ""))
		default:
			errs = append(errs, mount(os.DevNull, path, "", syscall.MS_BIND, ""))
		}
	}
	return errors.Join(errs...)
}

// removeDevices takes away the host's devices, which a privileged container is given.
func removeDevices() error {
	return fs.WalkDir(os.DirFS("/dev"), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "pts" || name == "pipes" || name == "shm" || name == "mqueue":
			return fs.SkipDir
		case d.Type()&fs.ModeDevice != 0 && !slices.Contains(ordinaryDevices, name):
			return os.Remove("/dev/" + name)
		}
		return nil
	})
}

// forbidNewDevices keeps a device that is made with mknod from being opened. In an ordinary container the cgroup does.
func forbidNewDevices() error {
	isDevice := func(path string) bool {
		info, err := os.Lstat(path)
		return err == nil && info.Mode()&fs.ModeDevice != 0
	}

	// On mounts of their own, the ordinary ones go on working.
	for _, name := range ordinaryDevices {
		if path := "/dev/" + name; isDevice(path) {
			if err := mount(path, path, "", syscall.MS_BIND, ""); err != nil {
				return err
			}
		}
	}
	return restrictMounts(syscall.MS_NODEV, func(path string) bool { return path != "/dev/pts" && !isDevice(path) })
}
