package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/report"
)

// PruneOptions are the options of Prune.
type PruneOptions struct {
	Options
	// Base is an IMAGE whose layers are kept byte for byte, so that they stay shared.
	Base string
	// Layers is "as-built", which is the default, or "stable". That regroups the layers by package, so that an update
	// costs what changed. It keeps the grouping of the release in Since.
	Layers string
	// MaxLayers is the most layers that a stable image may have, with those of Base. 0 means 64, which is also the most.
	MaxLayers int
}

// parse gives the options as package build takes them.
func (o PruneOptions) parse(ws *workspace.Workspace) (build.PruneOptions, error) {
	parsed := build.PruneOptions{Base: o.Base, Stable: o.Layers == project.Stable, MaxLayers: project.LayerLimit(o.MaxLayers).Count()}

	switch {
	case o.Out == "":
		return parsed, errors.New("prune needs an output folder")
	case o.Layers != "" && o.Layers != project.AsBuilt && !parsed.Stable:
		return parsed, fmt.Errorf("--layers is %s or %s, not %q", project.AsBuilt, project.Stable, o.Layers)
	case o.MaxLayers != 0 && !parsed.Stable:
		return parsed, errors.New("--max-layers needs --layers stable")
	case o.MaxLayers < 0 || o.MaxLayers > limits.StableLayers:
		return parsed, fmt.Errorf("--max-layers is a number from 1 to %d, not %d", limits.StableLayers, o.MaxLayers)
	}

	var err error
	parsed.Compression, err = ws.Options.ParseCompression()
	return parsed, err
}

// Prune writes an IMAGE again without its hidden bytes, into the output folder. It needs no engine.
func Prune(ctx context.Context, ref string, opts PruneOptions) (*report.Prune, error) {
	const name = "pruned"
	archive := workspace.ArchiveFile(name)

	return withWorkspace(ctx, opts.Options, func(ws *workspace.Workspace) (*report.Prune, error) {
		err := ws.PrepareFiles(ctx, outdir.Beside{
			Reports:  workspace.ReportFiles("prune", &report.Prune{}),
			Archives: []string{archive},
			Inputs:   ws.Env.LocalPaths(append([]string{ref, opts.Base}, opts.Since...)...),
		})
		if err != nil {
			return nil, err
		}

		parsed, err := opts.parse(ws)
		tags, tagErr := build.ParseTags(opts.Tags, []string{name})
		if err := errors.Join(err, tagErr, ws.OpenCacheAndEngine()); err != nil {
			return nil, err
		}
		if tags[name] == nil {
			tags[name] = []string{name}
		}

		pruned, result, err := build.PruneImage(ctx, ws, ref, parsed)
		if err != nil {
			return nil, err
		}

		result.Archive = archive
		writeArchive := func(path string) error { return oci.WriteArchive(ctx, path, []*oci.Image{pruned}, tags[name]) }
		return result, ws.AddReport(ctx, "prune", result, workspace.ExtraFile{Name: archive, Write: writeArchive})
	})
}
