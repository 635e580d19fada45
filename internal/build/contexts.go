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
func (p *Project) openContext(dir, dockerfile string) (*plan.Folder, error) {
	p.ws.Env.Source.File(dockerfile + ".dockerignore")

	var ignoreFiles []string
	if _, err := os.Lstat(dockerfile + ".dockerignore"); err == nil {
		ignoreFiles = []string{dockerfile + ".dockerignore"}
	}

	key := fmt.Sprintf("context %q %q", dir, ignoreFiles)
	return p.folders.Do(key, func() (*plan.Folder, error) { return p.newFolder(dir, ignoreFiles) })
}

// openFolder opens a folder that stands in for a reference. Every plan gets the same one, and so leaves the same out.
func (p *Project) openFolder(dir string) (*plan.Folder, error) {
	return p.folders.Do("stand-in "+dir, func() (*plan.Folder, error) { return p.newFolder(dir, nil) })
}

func (p *Project) newFolder(dir string, ignoreFiles []string) (*plan.Folder, error) {
	p.ws.Env.Source.File(dir)

	folder, err := plan.OpenFolderFrom(p.ws.Env.Source, outdir.Resolve(dir), p.ownFolders(), ignoreFiles...)
	if err != nil {
		problems := slices.Clone(problem.Of(err))
		for i := range problems {
			problems[i].File = p.relative(problems[i].File)
		}
		return nil, problems
	}

	// The Dagger module gets a new copy of the source for each call, of which nothing is known.
	if !p.ws.Env.InDagger && p.ws.Cache != nil {
		folder.Cache = p.ws.Cache
	}
	return folder, nil
}

// relative names a path as the project file would, if it lies beneath it.
func (p *Project) relative(path string) string {
	for _, dir := range []string{p.Spec.Dir, outdir.Resolve(p.Spec.Dir)} {
		if name, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(name) {
			return filepath.ToSlash(name)
		}
	}
	return p.ws.Env.ShortPath(path)
}

// ownFolders are the paths that this command writes to while it builds, and that no build context should have.
func (p *Project) ownFolders() []string {
	var own []string
	if p.ws.Cache != nil {
		own = append(own, p.ws.Cache.Dir())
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
func (p *Project) readContexts(ctx context.Context, t *Target) error {
	if t.Draft == nil {
		return nil
	}

	if err := t.Draft.ReadContexts(ctx, p.findOutput); err != nil {
		return err
	}
	return p.checkOutIsNotRead(ctx, t)
}

// findOutput implements plan.OutputFinder. Nothing is left out without a word, but for the folder that the user named.
func (p *Project) findOutput(dir string) []string {
	p.fetchOutput(dir)

	written := outdir.Written(dir)
	if len(written) == 0 || p.opts.Out != "" && dir == outdir.Resolve(p.opts.Out) {
		return written
	}

	_, _ = p.noted.Do(dir, func() (bool, error) {
		p.ws.Display.Notef("what Layerproof wrote in %s is left out of the build context", p.relative(dir))
		return true, nil
	})
	return written
}

// checkOutIsNotRead refuses an output folder that is a part of the user's sources, such as the out/ of a web site.
func (p *Project) checkOutIsNotRead(ctx context.Context, t *Target) error {
	if p.opts.Out == "" {
		return nil
	}

	out := outdir.Resolve(p.opts.Out)
	holdsOut := func(folder *plan.Folder) bool {
		_, inside := folder.NameOf(out)
		return inside
	}
	if !slices.ContainsFunc(t.Draft.Folders(), holdsOut) {
		return nil
	}

	files, err := t.Draft.HostFiles(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(files, func(file string) bool { return strings.HasPrefix(file, out+"/") })
	if i < 0 {
		return nil
	}
	readers, err := t.Draft.Readers(ctx, files[i])
	if err != nil {
		return err
	}

	p.outIsRead = true
	return problem.At(t.input.File, readers[0].Line(), "the step reads %s, which is in the output folder but which Layerproof did not write; "+
		"give another output folder with -o or, if the image does not need it, add %s to .dockerignore", p.relative(files[i]), p.relative(out))
}
