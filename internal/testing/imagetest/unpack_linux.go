package imagetest

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// Unpack gives the file system that umoci makes of an image. It needs root, so a test calls SkipUnlessRoot first.
func Unpack(t T, img *oci.Image) map[string]Stat {
	t.Helper()

	dir, err := os.MkdirTemp("", "imagetest")
	require.NoError(t, err)
	defer os.RemoveAll(dir)

	layout := WriteFiles(t, filepath.Join(dir, "image"), Layout(t, img))
	root := filepath.Join(dir, "root")
	out, err := exec.CommandContext(t.Context(), "umoci", "raw", "unpack", "--image", layout+":latest", root).CombinedOutput()
	require.NoError(t, err, "umoci, which `make test-tools` installs, and which needs root: %s", out)

	return statTree(t, root)
}

// statTree describes all that is beneath root, by its path from there.
func statTree(t T, root string) map[string]Stat {
	stats := map[string]Stat{}
	firstName := map[uint64]string{}

	err := filepath.Walk(root, func(file string, info fs.FileInfo, err error) error {
		if err != nil || file == root {
			return err
		}

		name := strings.TrimPrefix(file, root)
		inode := info.Sys().(*syscall.Stat_t).Ino
		if firstName[inode] == "" {
			firstName[inode] = name
		}

		s := statFile(t, file, info)
		s.Inode = firstName[inode]
		stats[name] = s
		return nil
	})
	require.NoError(t, err)
	return stats
}

func statFile(t T, file string, info fs.FileInfo) Stat {
	sys := info.Sys().(*syscall.Stat_t)
	s := Stat{Mode: info.Mode(), UID: sys.Uid, GID: sys.Gid}
	if !info.IsDir() {
		s.Time = info.ModTime().Unix()
	}

	switch {
	case info.Mode().IsRegular():
		data, err := os.ReadFile(file)
		require.NoError(t, err)

		sum := sha256.Sum256(data)
		s.Sum = hex.EncodeToString(sum[:])
		s.Size = info.Size()
		s.Xattrs = xattrs(t, file)
	case info.IsDir():
		s.Xattrs = xattrs(t, file)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(file)
		require.NoError(t, err)
		s.Link = target
	}
	return s
}

// xattrs leaves out the label that SELinux gives every file.
func xattrs(t T, file string) (all map[string]string) {
	buf := make([]byte, 4096)
	n, err := syscall.Listxattr(file, buf)
	require.NoError(t, err)

	for name := range strings.SplitSeq(string(buf[:n]), "\x00") {
		if name == "" || name == "security.selinux" {
			continue
		}
		n, err := syscall.Getxattr(file, name, buf)
		require.NoError(t, err)
		if all == nil {
			all = map[string]string{}
		}
		all[name] = string(buf[:n])
	}
	return all
}
