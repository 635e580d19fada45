package pipeline

import (
	"context"
	"errors"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/report"
)

// PruneOptions are the options of Prune.
type PruneOptions struct {
	Options
	// Base is an IMAGE whose layers are kept byte for byte, so that they stay shared.
	Base string
}

// Prune writes an IMAGE again without its hidden bytes, into the output folder. It needs no engine.
func Prune(ctx context.Context, ref string, opts PruneOptions) (*report.Prune, error) {
	const name = "pruned"
	archive := workspace.ArchiveFile(name)

	return withWorkspace(ctx, opts.Options, func(ws *workspace.Workspace) (*report.Prune, error) {
		err := ws.PrepareFiles(ctx, outdir.Beside{
			Reports:  workspace.ReportFiles("prune", &report.Prune{}),
			Archives: []string{archive},
			Inputs:   ws.Env.LocalPaths(ref, opts.Base),
		})
		if err != nil {
			return nil, err
		}

		compression, err := ws.Options.ParseCompression()
		if opts.Out == "" {
			err = errors.New("prune needs an output folder")
		}
		tags, tagErr := build.ParseTags(opts.Tags, []string{name})
		if err := errors.Join(err, tagErr, ws.OpenCacheAndEngine()); err != nil {
			return nil, err
		}
		if tags[name] == nil {
			tags[name] = []string{name}
		}

		pruned, result, err := build.PruneImage(ctx, ws, ref, opts.Base, compression)
		if err != nil {
			return nil, err
		}

		result.Archive = archive
		writeArchive := func(path string) error { return oci.WriteArchive(ctx, path, []*oci.Image{pruned}, tags[name]) }
		return result, ws.AddReport(ctx, "prune", result, workspace.ExtraFile{Name: archive, Write: writeArchive})
	})
}
