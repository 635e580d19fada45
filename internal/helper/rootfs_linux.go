package helper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// mountAll gives a privileged container the mounts of `docker run`.
func (c Confinement) mountAll() error {
	if err := protectKernel(c.NoNetwork); err != nil {
		return err
	}
	if err := forbidNewDevices(); err != nil {
		return err
	}
	ownNetworkFiles()

	for _, v := range c.Volumes {
		// On a mount of its own, it stays writable when the root does not.
		if err := errors.Join(os.MkdirAll(v.Path, 0o755), mount(v.Path, v.Path, "", syscall.MS_BIND|syscall.MS_REC, "")); err != nil {
			return err
		}
	}
	for _, t := range c.Tmpfs {
		if err := t.mount(); err != nil {
			return err
		}
	}

	if c.ReadOnlyRoot {
		return restrictMount("/", syscall.MS_RDONLY)
	}
	return nil
}

// finishMounts does what is left when the engine has made the mounts.
func (c Confinement) finishMounts() error {
	var errs []error
	for _, v := range c.Volumes {
		errs = append(errs, os.MkdirAll(v.Path, 0o755))
	}
	for _, t := range c.Tmpfs {
		errs = append(errs, t.setOwnerAndMode())
	}
	return errors.Join(errs...)
}

// ownNetworkFiles replaces the engine's read-only files by copies, since an entrypoint may write to Docker's.
// An image whose /etc does not allow that is left as it is.
func ownNetworkFiles() {
	for _, name := range []string{"/etc/hosts", "/etc/resolv.conf"} {
		content, err := os.ReadFile(name)
		if err == nil && syscall.Unmount(name, syscall.MNT_DETACH) == nil {
			replaceFile(name, content)
		}
	}
	if hostname, err := os.Hostname(); err == nil {
		replaceFile("/etc/hostname", []byte(hostname+"\n"))
	}
}

func replaceFile(name string, content []byte) {
	_ = os.Remove(name) // it may be missing, or a symlink
	_ = os.WriteFile(name, content, 0o644)
}

func (t Tmpfs) mount() error {
	if err := os.MkdirAll(t.Path, 0o755); err != nil {
		return err
	}

	flags := uintptr(noSuidDevExec)
	if t.Exec {
		flags &^= syscall.MS_NOEXEC
	}
	var options string
	if t.Size > 0 {
		options = fmt.Sprint("size=", t.Size)
	}

	if err := mount("tmpfs", t.Path, "tmpfs", flags, options); err != nil {
		return err
	}
	return t.setOwnerAndMode()
}

func (t Tmpfs) setOwnerAndMode() error {
	return errors.Join(os.Chown(t.Path, t.UID, t.GID), syscall.Chmod(t.Path, t.Mode))
}

// emptyTmpfs empties what a container keeps in memory, as its end does. The files that were brought in come back.
func (p Probe) emptyTmpfs() error {
	folders := []string{"/dev/shm"}
	for _, t := range p.Confinement.Tmpfs {
		folders = append(folders, t.Path)
	}

	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // an engine need not give /dev/shm
		for _, entry := range entries {
			if err := os.RemoveAll(filepath.Join(folder, entry.Name())); err != nil && !errors.Is(err, syscall.EBUSY) {
				return err
			}
		}
	}

	for _, a := range p.Actions {
		for _, folder := range folders {
			if a.Write == nil || !strings.HasPrefix(a.Write.Path, folder+"/") {
				continue
			}
			if err := a.Write.write(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f File) write() error {
	id, err := resolveUser(f.Owner)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}

	switch {
	case f.Link != "":
		_ = os.Remove(f.Path) // if something stays in the way, Symlink says so
		return errors.Join(os.Symlink(f.Link, f.Path), os.Lchown(f.Path, int(id.UID), int(id.GID)))
	case f.Folder:
		err = os.MkdirAll(f.Path, 0o700)
	default:
		err = os.WriteFile(f.Path, f.Content, 0o600)
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chown(f.Path, int(id.UID), int(id.GID)), syscall.Chmod(f.Path, f.Mode))
}
