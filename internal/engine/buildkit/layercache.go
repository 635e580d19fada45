package buildkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/cmd/buildctl/build"
)

// parseLayerCaches reads the values of --cache-from and --cache-to.
func parseLayerCaches(from, to []string) (imports, exports []client.CacheOptionsEntry, err error) {
	imports, err = build.ParseImportCache(expandShortForms(from))
	if err != nil {
		return nil, nil, fmt.Errorf("--cache-from: %w", err)
	}
	exports, err = build.ParseExportCache(expandShortForms(to))
	if err != nil {
		return nil, nil, fmt.Errorf("--cache-to: %w", err)
	}

	if lacksFolder(imports, "src") {
		return nil, nil, errors.New("--cache-from: type=local needs its folder; write type=local,src=FOLDER")
	}
	if lacksFolder(exports, "dest") {
		return nil, nil, errors.New("--cache-to: type=local needs its folder; write type=local,dest=FOLDER")
	}

	for _, c := range slices.Concat(imports, exports) {
		switch c.Type {
		case "inline":
			return nil, nil, errors.New("type=inline cannot be used, since Layerproof writes the image itself; use type=registry")
		case "registry":
			if _, err := reference.ParseNormalizedNamed(c.Attrs["ref"]); err != nil {
				return nil, nil, fmt.Errorf("the layer cache's ref %q: %w", c.Attrs["ref"], err)
			}
		}
	}
	return imports, exports, nil
}

func lacksFolder(entries []client.CacheOptionsEntry, attribute string) bool {
	return slices.ContainsFunc(entries, func(c client.CacheOptionsEntry) bool {
		return c.Type == "local" && c.Attrs[attribute] == ""
	})
}

// expandShortForms writes out each entry that is a bare reference, which buildx takes for a registry.
func expandShortForms(entries []string) []string {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if !strings.Contains(entry, "=") {
			entries[i] = "type=registry,ref=" + entry
		}
	}
	return entries
}

// layerCaches are the caches that one image's build reads and writes.
type layerCaches struct {
	imports, exports []client.CacheOptionsEntry
	local            []*localExport
}

// openLayerCaches prepares the caches of the image with a name. The caller closes them.
func (e *Engine) openLayerCaches(ctx context.Context, name string) (*layerCaches, error) {
	caches := &layerCaches{}
	for _, entry := range scopeLayerCaches(e.layerFrom, name) {
		if entry.Type == "local" && entry.Attrs["digest"] == "" {
			found := findLocalCache(ctx, entry.Attrs["src"], entry.Attrs["tag"])
			if found == "" {
				continue
			}
			entry.Attrs["digest"] = found.String()
		}
		caches.imports = append(caches.imports, entry)
	}

	for _, entry := range scopeLayerCaches(e.layerTo, name) {
		if entry.Type == "local" {
			export, err := stageLocalExport(entry.Attrs["dest"], entry.Attrs["tag"])
			if err != nil {
				caches.close()
				return nil, fmt.Errorf("--cache-to: %w", err)
			}
			caches.local = append(caches.local, export)
			entry.Attrs["dest"] = export.staging
		}
		caches.exports = append(caches.exports, entry)
	}
	return caches, nil
}

// commit follows a build that succeeded. Until then, no other build finds what was exported to a folder.
func (c *layerCaches) commit(ctx context.Context) error {
	for _, export := range c.local {
		if err := export.commit(ctx); err != nil {
			return fmt.Errorf("--cache-to: %w", err)
		}
	}
	return nil
}

func (c *layerCaches) close() {
	for _, export := range c.local {
		export.close()
	}
}

// nameAttributes has, for each type of cache but a registry, the attribute that tells its entries apart.
var nameAttributes = map[string]string{"local": "tag", "gha": "scope", "s3": "name", "azblob": "name"}

// scopeLayerCaches gives each image a place of its own in a cache, where it would otherwise overwrite the others.
func scopeLayerCaches(entries []client.CacheOptionsEntry, name string) []client.CacheOptionsEntry {
	entries = slices.Clone(entries)
	for i, c := range entries {
		attrs := maps.Clone(c.Attrs)
		if key, ok := nameAttributes[c.Type]; ok {
			// s3 and azblob take several names, with semicolons between them.
			prefixes := cmp.Or(attrs[key], "layerproof")
			attrs[key] = strings.ReplaceAll(prefixes, ";", "-"+name+";") + "-" + name
		} else if named, err := reference.ParseNormalizedNamed(attrs["ref"]); err == nil {
			attrs["ref"] = reference.TagNameOnly(named).String() + "-" + name
		}
		entries[i].Attrs = attrs
	}
	return entries
}
