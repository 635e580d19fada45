package dagger

import (
	"context"
	"os"
	"path/filepath"

	"github.com/layerproof/layerproof/internal/engine/dagger/foldertar"
)

// manyFiles is the number of entries from which a folder leaves the engine as one archive. Dagger's own export of a
// folder is quicker for a few files, but slow for thousands, and then often stalls for good.
const manyFiles = 500

// SaveFolder writes what d holds to an empty folder on the module's side.
func (e *Engine[D]) SaveFolder(ctx context.Context, d D, dir string) error {
	ctx, end := e.spans.Hide(ctx, "read a folder")
	defer end()

	entries, err := e.runtime.Count(ctx, d)
	switch {
	case err != nil || entries == 0:
		return err
	case entries < manyFiles:
		return e.runtime.SaveFolder(ctx, d, dir)
	default:
		return e.saveAsArchive(ctx, d, dir)
	}
}

func (e *Engine[D]) saveAsArchive(ctx context.Context, d D, dir string) error {
	const in, out, name = "/in", "/out", "folder.tar"

	packed, _, err := e.exec(ctx, Exec[D]{
		Root:        e.runtime.Empty(),
		Args:        []string{helperPath, foldertar.Verb, in, out + "/" + name},
		Mounts:      []Mount[D]{{Dest: in, Source: &d, ReadOnly: true}, {Dest: out, Source: new(e.runtime.Empty())}},
		Result:      out,
		MustSucceed: true,
	})
	if err != nil {
		return err
	}

	scratch, err := os.MkdirTemp(e.scratch, "folder")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	archive := filepath.Join(scratch, name)
	if err := e.runtime.SaveFile(ctx, packed, name, archive); err != nil {
		return err
	}
	return foldertar.Unpack(archive, dir)
}
