package dagger

import (
	"context"
	"io"
	"path"
	"strings"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
)

// cacheMount locks a private cache, which is what Dagger does with one too. The seed is what a new cache starts as.
func cacheMount[D any](m *pb.Mount, seed *D) Mount[D] {
	return Mount[D]{
		Type:     pb.MountType_CACHE,
		Dest:     m.Dest,
		Source:   seed,
		Selector: strings.Trim(m.Selector, "/"),
		ID:       m.CacheOpt.ID,
		Locked:   m.CacheOpt.Sharing != pb.CacheSharingOpt_SHARED,
	}
}

// isOurs tells a cache mount that Layerproof added from one that the Dockerfile has.
func isOurs(cache *pb.CacheOpt) bool { return strings.HasPrefix(cache.GetID(), plan.OwnCache) }

// openCaches lets any user write to our cache mounts. A seed would do that, but a seeded cache is a part of a folder,
// which cannot be mounted under /dev. It is done for each build, since the engine may have dropped a cache.
func (b *build[D]) openCaches(ctx context.Context) error {
	var dirs []string
	caches := map[string]*pb.CacheOpt{}

	for _, n := range b.request.Plan.Runs() {
		if n.AsRoot() {
			continue
		}
		for _, m := range n.Op.GetExec().Mounts {
			dir := "/" + path.Base(m.CacheOpt.GetID())
			if isOurs(m.CacheOpt) && caches[dir] == nil {
				caches[dir] = m.CacheOpt
				dirs = append(dirs, dir)
			}
		}
	}
	if len(dirs) == 0 {
		return nil
	}

	return b.engine.Run(ctx, engine.Job{
		Title:  "open cache mounts",
		Args:   helper.Args(helper.VerbMounts, helper.Mounts{Do: helper.Open, Dirs: dirs}),
		Caches: caches,
		Stdout: io.Discard,
	})
}
