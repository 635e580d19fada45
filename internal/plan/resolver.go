package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// Resolver says what a reference stands for. The reference is in its short form, with a tag or a digest. It is called
// from several goroutines.
type Resolver func(ctx context.Context, ref string, platform ocispec.Platform) (*Base, error)

// resolveError lets a Resolver's message through without the converter's guesses at what was meant.
type resolveError struct{ error }

func (e *resolveError) Unwrap() error { return e.error }

// resolver answers the converter. It gives each base a made-up digest, by which its source node is recognised afterwards.
type resolver struct {
	resolve Resolver
	// parents are the references that a FROM names.
	parents map[string]bool

	mu    sync.Mutex
	bases map[digest.Digest]*Base
}

func newResolver(d *dockerfile, resolve Resolver) *resolver {
	r := &resolver{resolve: resolve, parents: map[string]bool{}, bases: map[digest.Digest]*Base{}}
	for _, s := range d.stages {
		r.parents[s.ref] = true
	}
	return r
}

// ResolveImageConfig implements llb.ImageMetaResolver.
func (r *resolver) ResolveImageConfig(ctx context.Context, ref string, opt sourceresolver.Opt) (string, digest.Digest, []byte, error) {
	platform := *opt.ImageOpt.Platform
	base, key, err := r.add(ctx, shortRef(ref), platform)
	if err != nil {
		return "", "", nil, err
	}

	config := base.Config
	if base.Folder != nil {
		config.Platform = platform
		config.History = []ocispec.History{{CreatedBy: "FROM " + base.Ref}}
	}
	if !r.parents[base.Ref] {
		// Copying from an image sets off no trigger, yet the converter would look for the images that they name.
		config.Config.OnBuild = nil
	}

	data, err := json.Marshal(config)
	return ref, key, data, err
}

func (r *resolver) add(ctx context.Context, ref string, platform ocispec.Platform) (*Base, digest.Digest, error) {
	base, err := r.resolve(ctx, ref, platform)
	if err != nil {
		return nil, "", &resolveError{err}
	}
	base.Ref = ref
	base.Platform = oci.FormatPlatform(platform)
	key := digest.FromString(base.Ref + " " + base.Platform)

	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.bases[key]; !known {
		r.bases[key] = base
	}
	return r.bases[key], key, nil
}

const imageScheme = "docker-image://"

// baseOf gives what an image's source stands for, once the converter has ended.
func (r *resolver) baseOf(ctx context.Context, source *pb.Op) (*Base, error) {
	ref := strings.TrimPrefix(source.GetSource().Identifier, imageScheme)
	_, key, _ := strings.Cut(ref, "@")
	if base := r.bases[digest.Digest(key)]; base != nil {
		return base, nil
	}

	// The converter never asks about an image that is copied from in a stage that only a trigger needs.
	base, _, err := r.add(ctx, shortRef(ref), source.Platform.Spec())
	return base, err
}

// sorted lists the bases in the order of their lines.
func (r *resolver) sorted() []*Base {
	return slices.SortedFunc(maps.Values(r.bases), func(a, b *Base) int {
		return cmp.Or(a.Line-b.Line, strings.Compare(a.Ref, b.Ref), strings.Compare(a.Platform, b.Platform))
	})
}
