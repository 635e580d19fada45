package build

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
)

// openContext opens the build context of a Dockerfile. Images that have the same one share it, so that it is read once.
func (p *project) openContext(dir, dockerfile string) (*plan.Folder, error) {
	var ignoreFiles []string
	if _, err := os.Lstat(dockerfile + ".dockerignore"); err == nil {
		ignoreFiles = []string{dockerfile + ".dockerignore"}
	}

	key := fmt.Sprintf("context %q %q", dir, ignoreFiles)
	return p.folders.do(key, func() (*plan.Folder, error) { return p.newFolder(dir, ignoreFiles) })
}

// openFolder opens a folder that stands in for a reference. Every plan gets the same one, and so leaves the same out.
func (p *project) openFolder(dir string) (*plan.Folder, error) {
	return p.folders.do("stand-in "+dir, func() (*plan.Folder, error) { return p.newFolder(dir, nil) })
}

func (p *project) newFolder(dir string, ignoreFiles []string) (*plan.Folder, error) {
	folder, err := plan.OpenFolder(outdir.Resolve(dir), p.ownFolders(), ignoreFiles...)
	if err != nil {
		problems := slices.Clone(problem.Of(err))
		for i := range problems {
			problems[i].File = p.relative(problems[i].File)
		}
		return nil, problems
	}

	// The Dagger module gets a new copy of the source for each call, of which nothing is known.
	if p.host == nil && p.cache != nil {
		folder.Cache = p.cache
	}
	return folder, nil
}

// relative names a path as the project file would, if it lies beneath it.
func (p *project) relative(path string) string {
	for _, dir := range []string{p.spec.Dir, outdir.Resolve(p.spec.Dir)} {
		if name, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(name) {
			return filepath.ToSlash(name)
		}
	}
	return p.shorten(path)
}

// ownFolders are the paths that this command writes to while it builds, and that no build context should have.
func (p *project) ownFolders() []string {
	var own []string
	if p.cache != nil {
		own = append(own, p.cache.Dir())
	}
	if p.opts.Out == "" {
		return own
	}

	out := outdir.Resolve(p.opts.Out)
	for _, name := range append(outdir.Written(out), outdir.Records) {
		own = append(own, filepath.Join(out, name))
	}
	return own
}

// readContexts reads what a target's steps take from the host, and leaves out the output of earlier commands.
func (p *project) readContexts(ctx context.Context, t *target) error {
	if t.draft == nil {
		return nil
	}

	if err := t.draft.ReadContexts(ctx, p.findOutput); err != nil {
		return err
	}
	return p.checkOutIsNotRead(ctx, t)
}

// findOutput implements plan.OutputFinder. Nothing is left out without a word, but for the folder that the user named.
func (p *project) findOutput(dir string) []string {
	written := outdir.Written(dir)
	if len(written) == 0 || p.opts.Out != "" && dir == outdir.Resolve(p.opts.Out) {
		return written
	}

	_, _ = p.noted.do(dir, func() (bool, error) {
		p.display.Notef("what Layerproof wrote in %s is left out of the build context", p.relative(dir))
		return true, nil
	})
	return written
}

// checkOutIsNotRead refuses an output folder that is a part of the user's sources, such as the out/ of a web site.
func (p *project) checkOutIsNotRead(ctx context.Context, t *target) error {
	if p.opts.Out == "" {
		return nil
	}

	out := outdir.Resolve(p.opts.Out)
	holdsOut := func(folder *plan.Folder) bool {
		_, inside := folder.NameOf(out)
		return inside
	}
	if !slices.ContainsFunc(t.draft.Folders(), holdsOut) {
		return nil
	}

	files, err := t.draft.HostFiles(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(files, func(file string) bool { return strings.HasPrefix(file, out+"/") })
	if i < 0 {
		return nil
	}
	readers, err := t.draft.Readers(ctx, files[i])
	if err != nil {
		return err
	}

	p.outIsRead = true
	return problem.At(t.input.File, readers[0].Line(), "the step reads %s, which is in the output folder but which Layerproof did not write; "+
		"give another output folder with -o or, if the image does not need it, add %s to .dockerignore", p.relative(files[i]), p.relative(out))
}
