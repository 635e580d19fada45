package seal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/grouping"
)

// unchangedGroups gives the groups of the release that would make the very same layer again, in its order.
func (r *regrouper) unchangedGroups(ctx context.Context, all grouping.Group) ([]grouping.Group, error) {
	if r.opts.Since == nil {
		return nil, nil
	}

	free := map[string]*grouping.Part{}
	for _, p := range all {
		free[r.parts[p].id] = p
	}

	notes := image.Notes(r.opts.Since)
	markReleased(free, notes)

	// A part's id only suggests that it is unchanged. The diff ID decides.
	var candidates []grouping.Group
	var released []digest.Digest
	for i, note := range notes {
		if g := takeParts(free, note); g != nil {
			candidates = append(candidates, g)
			released = append(released, r.opts.Since.Config.RootFS.DiffIDs[i])
		}
	}

	unchanged := make([]grouping.Group, len(candidates))
	err := eachGroup(ctx, candidates, func(ctx context.Context, i int) error {
		diffID, err := r.diffID(ctx, r.membersOf(candidates[i]))
		if diffID == released[i] {
			unchanged[i] = candidates[i]
		}
		return err
	})
	return slices.DeleteFunc(unchanged, func(g grouping.Group) bool { return g == nil }), err
}

func markReleased(parts map[string]*grouping.Part, notes []*image.Note) {
	for _, note := range notes {
		if note == nil {
			continue
		}
		for _, id := range note.Parts {
			if p := parts[id]; p != nil {
				p.Released = true
			}
		}
	}
}

// takeParts gives the parts that a note names, or nil unless all are free. No part is given twice, whatever notes say.
func takeParts(free map[string]*grouping.Part, note *image.Note) grouping.Group {
	if note == nil {
		return nil
	}

	var g grouping.Group
	for _, id := range note.Parts {
		p := free[id]
		if p == nil {
			return nil
		}
		delete(free, id)
		g = append(g, p)
	}
	return g
}

// releasedLayer gives the release's layer with a diff ID, or nil if it has none in the wanted compression. Another
// compressor would make other bytes of the same stream, and users would fetch those again.
func (r *regrouper) releasedLayer(ctx context.Context, diffID digest.Digest) (*layer, error) {
	since := r.opts.Since
	if since == nil {
		return nil, nil
	}
	i := slices.Index(since.Config.RootFS.DiffIDs, diffID)
	if i < 0 || !r.opts.Compression.isThatOf(since.Manifest.Layers[i].MediaType) {
		return nil, nil
	}

	if made, ok := loadLayer(r.cache, r.layerKey(diffID)); ok && made.Descriptor.Digest == since.Manifest.Layers[i].Digest {
		return made, nil
	}

	// This verifies the blob against the diff ID, so a release cannot slip other files into the image.
	l, err := importLayer(ctx, r.cache, since, i)
	if err != nil {
		return nil, fmt.Errorf("take an unchanged layer from the release that users have: %w; name a sound copy with --since", err)
	}
	return l, nil
}

// isThatOf knows Docker's media types as well as OCI's.
func (c Compression) isThatOf(mediaType string) bool {
	switch c {
	case None:
		return strings.HasSuffix(mediaType, "tar")
	case Zstd:
		return strings.HasSuffix(mediaType, "zstd")
	default:
		return strings.HasSuffix(mediaType, "gzip")
	}
}
