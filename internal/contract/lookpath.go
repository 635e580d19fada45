package contract

import (
	"path"
	"strings"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
)

// defaultPath is the PATH that container runtimes set for an image that has none.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// searchPath is the PATH of a process of the image.
func searchPath(img *image.Image) string {
	if value, ok := img.Env("PATH"); ok {
		return value
	}
	return defaultPath
}

// lookPath gives the first executable of that name on PATH, and the file or symlink under which it was found.
func lookPath(img *image.Image, name string) (program, link *index.File) {
	tree := img.Tree()
	for dir := range strings.SplitSeq(searchPath(img), ":") {
		candidate := absolutePath(img, dir) + "/" + name
		if f, err := tree.Stat(candidate); err == nil && isExecutable(f) {
			link, _ := tree.Lstat(candidate) // it was just followed
			return f, link
		}
	}
	return nil, nil
}

// findProgram gives the executable that a command's name or path stands for, or nil.
func findProgram(img *image.Image, name string) *index.File {
	if !strings.Contains(name, "/") {
		program, _ := lookPath(img, name)
		return program
	}

	f, err := img.Tree().Stat(absolutePath(img, name))
	if err != nil || !isExecutable(f) {
		return nil
	}
	return f
}

// absolutePath gives a path as a process of the image would take it.
func absolutePath(img *image.Image, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join("/", img.OCI().Config.Config.WorkingDir, name)
}

func isExecutable(f *index.File) bool { return f.Type == index.Regular && f.Mode&0o111 != 0 }
