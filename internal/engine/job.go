package engine

import (
	"io"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image/oci"
)

// Job is one run of the helper.
type Job struct {
	Title string
	// Image is the root file system, whose blobs are in the blob cache. Nil stands for an empty one.
	Image *oci.Image
	// Args are the helper's arguments, starting with its verb.
	Args []string
	// Confinement is the network and the mounts. The engine sets them up, unless the helper does so under Nest.
	Confinement helper.Confinement
	// Nest is for a probe. It asks the engine to start the helper with all privileges and NestArgs, so that it can make
	// containers of its own. An engine that may not do so runs the job as any other.
	Nest bool
	// Caches has the cache mounts, by the path at which each is mounted.
	Caches map[string]*pb.CacheOpt
	Stdin  io.Reader
	Stdout io.Writer
}

// NestArgs take the place of Args in a privileged helper.
func (j Job) NestArgs() []string { return helper.Args(helper.VerbNest, j.Confinement.NoNetwork) }

// NestingRefused reports whether a job failed because the engine does not grant the privileges, or because they were not
// enough, as on a rootless one. Nothing of the probe has run then.
func NestingRefused(err error) bool {
	if err == nil {
		return false
	}

	// Both errors come from another process, so only their text is left.
	message := err.Error()
	return strings.Contains(message, "security.insecure is not allowed") || strings.Contains(message, helper.CannotNest)
}
