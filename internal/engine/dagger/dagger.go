// Package dagger is the engine behind the Dagger module. It turns a graph into a few operations on folders and
// containers, which Runtime lists. The module in .dagger implements each as a call to Dagger, and decides nothing.
// So all the logic is here, where it is compiled, linted and tested without Dagger's generated bindings.
package dagger

import (
	"context"

	"github.com/moby/buildkit/solver/pb"
)

// Runtime is Dagger's API. D is its Directory, which like a BuildKit reference is a stack of layers. Paths on the
// module's side are absolute.
type Runtime[D any] interface {
	Platform(ctx context.Context) (string, error)
	Empty() D
	NewFile(path, content string, mode int) D
	NewFolder(path string, mode int) D
	Upload(dir string, include, exclude []string) D
	// Filter narrows a folder, and gives it an identity that depends on nothing but what is left.
	Filter(d D, include []string) D
	// Import gives the file system of an OCI archive.
	Import(archive, platform string) D
	Download(url, name, checksum string) D
	// Clone gives the commit too. An empty ref stands for HEAD.
	Clone(ctx context.Context, url, ref, subdir string, keepGitDir bool) (D, string, error)
	// Sync has Dagger carry out what d stands for. Until then, it is only a description.
	Sync(ctx context.Context, d D) (D, error)
	// Exec gives the folder at e.Result, and all that the command printed. A non-zero exit code is no error,
	// unless e says so.
	Exec(ctx context.Context, e Exec[D]) (D, string, error)
	// SaveFile writes the file of d that has the name to a path on the module's side.
	SaveFile(ctx context.Context, d D, name, path string) error
	// Count gives the number of entries in d, at any depth.
	Count(ctx context.Context, d D) (int, error)
	// SaveFolder writes what d holds to a folder on the module's side.
	SaveFolder(ctx context.Context, d D, path string) error
	// Serve starts e as the call's cache service, and gives the address of its port.
	Serve(ctx context.Context, e Exec[D], port int) (string, error)
	// Push sends d's layers, uncompressed, to a reference whose host stands for the cache service.
	Push(ctx context.Context, d D, reference string) error
}

// Exec is one run of the helper.
type Exec[D any] struct {
	Root      D
	Args      []string
	User, Dir string
	Stdin     string
	// Standing are mounted before Mounts. Many steps have the same ones, so a runtime should prepare each set once.
	Standing   []Mount[D]
	Mounts     []Mount[D]
	Volatile   []Variable // have no part in the cache key
	SecretEnv  []Variable
	Privileged bool
	Result     string // "/", or the path of a mount
	// MustSucceed makes a non-zero exit code an error, which Dagger does not cache.
	MustSucceed bool
	// Shown has the user see what the command prints, as it does so. What leads up to the command stays hidden.
	Shown bool
}

// Variable is an environment variable. One that holds a secret has its id too.
type Variable struct{ Name, Value, ID string }

// Mount is a mount of one of BuildKit's types.
type Mount[D any] struct {
	Type pb.MountType
	Dest string
	// Source is what is bound, or what a cache starts as. Selector is a file or folder within it.
	Source   *D
	Selector string
	ReadOnly bool

	ID     string // of a cache or a secret
	Locked bool   // lets one step at a time use a cache
	Size   int    // of a tmpfs
	Secret string // a secret's value
	Owner  string // uid:gid of a secret or an SSH socket
	Mode   int    // of a secret
}
