package buildkit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/cmd/buildctl/build"
)

func parseLayerCaches(from, to []string) (imports, exports []client.CacheOptionsEntry, err error) {
	if imports, err = build.ParseImportCache(spellOut(from)); err != nil {
		return nil, nil, fmt.Errorf("--cache-from: %w", err)
	}
	if exports, err = build.ParseExportCache(spellOut(to)); err != nil {
		return nil, nil, fmt.Errorf("--cache-to: %w", err)
	}
	for _, c := range slices.Concat(imports, exports) {
		if c.Type == "inline" {
			return nil, nil, errors.New("type=inline cannot be used, since Layerproof writes the image itself; use type=registry")
		}
		if _, err := reference.ParseNormalizedNamed(c.Attrs["ref"]); c.Type == "registry" && err != nil {
			return nil, nil, fmt.Errorf("the layer cache's ref %q: %w", c.Attrs["ref"], err)
		}
	}
	return imports, exports, nil
}

// spellOut expands buildx's short form, a bare reference.
func spellOut(entries []string) []string {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if !strings.Contains(entry, "=") {
			entries[i] = "type=registry,ref=" + entry
		}
	}
	return entries
}

// scopeLayerCaches gives each image a place of its own in a cache, where it would otherwise overwrite the others.
func scopeLayerCaches(entries []client.CacheOptionsEntry, name string) []client.CacheOptionsEntry {
	entries = slices.Clone(entries)
	for i, c := range entries {
		attrs := maps.Clone(c.Attrs)
		if key, ok := map[string]string{"local": "tag", "gha": "scope", "s3": "name", "azblob": "name"}[c.Type]; ok {
			attrs[key] = cmp.Or(attrs[key], "layerproof") + "-" + name
		} else if named, err := reference.ParseNormalizedNamed(attrs["ref"]); err == nil {
			attrs["ref"] = reference.TagNameOnly(named).String() + "-" + name
		}
		entries[i].Attrs = attrs
	}
	return entries
}
