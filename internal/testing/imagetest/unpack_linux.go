package imagetest

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// Unpack gives the file system that umoci makes of an image. It needs root, to set owners.
func Unpack(t T, img *oci.Image) map[string]Stat {
	t.Helper()
	dir, err := os.MkdirTemp("", "imagetest")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	layout, root := WriteFiles(t, filepath.Join(dir, "image"), Layout(t, img)), filepath.Join(dir, "root")
	out, err := exec.CommandContext(t.Context(), "umoci", "raw", "unpack", "--image", layout+":latest", root).CombinedOutput()
	require.NoError(t, err, "umoci, which `make test-tools` installs, and which needs root: %s", out)

	stats, firstName := map[string]Stat{}, map[uint64]string{}
	require.NoError(t, filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == root {
			return err
		}
		sys, p := info.Sys().(*syscall.Stat_t), path.Clean(name[len(root):])
		if firstName[sys.Ino] == "" {
			firstName[sys.Ino] = p
		}
		s := Stat{Mode: info.Mode(), UID: sys.Uid, GID: sys.Gid, Inode: firstName[sys.Ino]}
		if !info.IsDir() {
			s.Time = info.ModTime().Unix()
		}
		switch {
		case info.Mode().IsRegular():
			data, err := os.ReadFile(name)
			require.NoError(t, err)
			sum := sha256.Sum256(data)
			s.Size, s.Sum, s.Xattrs = info.Size(), hex.EncodeToString(sum[:]), xattrs(t, name)
		case info.IsDir():
			s.Xattrs = xattrs(t, name)
		case info.Mode()&fs.ModeSymlink != 0:
			s.Link, err = os.Readlink(name)
		}
		stats[p] = s
		return err
	}))
	return stats
}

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
