package engine

import (
	"errors"
	"io"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/oci"
)

// ErrForeign is the failure to run a program of another architecture.
var ErrForeign = errors.New("the engine's host cannot run this image's programs; build on a native runner, or install emulation there " +
	"with `docker run --privileged --rm tonistiigi/binfmt --install all` or Debian's qemu-user-static")

// Job is one run of the helper.
type Job struct {
	Title string
	// Image is the root file system, whose blobs are in the store. Nil stands for an empty one.
	Image *oci.Image
	Args  []string
	helper.Confinement
	// Caches are mounted by path.
	Caches map[string]*pb.CacheOpt
	Stdin  io.Reader
	Stdout io.Writer
}
