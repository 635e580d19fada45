package build

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/size"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/report"
)

// CheckImage holds an IMAGE that was built elsewhere to the contract in a file, and adds the verdicts to result.
func CheckImage(ctx context.Context, ws *workspace.Workspace, ref, file string, result *report.Run) error {
	source, err := ws.OpenGivenImage(ctx, ref)
	if err != nil {
		return err
	}
	return CheckSource(ctx, ws, source, file, result)
}

// CheckSource is CheckImage for an image that has been opened.
func CheckSource(ctx context.Context, ws *workspace.Workspace, source *workspace.Source, file string, result *report.Run) error {
	platform := source.Image.Platform()

	vars, err := parseVars(ws.Env, ws.Options.Vars)
	if err != nil {
		return err
	}
	c, err := contract.LoadFrom(ws.Env.Source, cmp.Or(ws.Env.Dir, "."), file, merge(image.Args(source.Image), platformVariables(platform), vars))
	if err := cmp.Or(ws.Env.Source.Err(), err); err != nil {
		return err
	}

	since, err := OpenSince(ctx, ws, platform)
	if err != nil {
		return err
	}
	subject, err := readSubject(ctx, ws, source, c)
	if err != nil {
		return err
	}
	subject.Release = since
	if c.HasProbes() {
		result.Engine = ws.Engine.Traits().Name
	}

	img := subject.Image
	checked := report.Image{
		Name:     source.Name,
		From:     source.From,
		Platform: oci.FormatPlatform(platform),
		Status:   report.Pass,
		Digest:   source.Image.Descriptor.Digest.String(),
		Contract: file,
		Size:     new(img.Sizes()),
		Layers:   img.LayerSizes(),
		Steps:    []report.Step{},
	}
	if ws.Options.Out != "" {
		checked.Folders = size.Folders(img)
	}
	if source.Warning != "" {
		checked.Warnings = append(checked.Warnings, report.Problem{Message: source.Warning})
	}
	checked.Warnings = append(checked.Warnings, imageWarnings(ctx, img)...)
	checked.Update, err = MeasureUpdate(ctx, ws, img, since)
	if err != nil {
		return err
	}

	evaluate(ctx, ws, c, subject, &checked)
	result.Images = append(result.Images, checked)
	return nil
}

// readSubject indexes an image from outside the project, for a contract.
func readSubject(ctx context.Context, ws *workspace.Workspace, source *workspace.Source, c *contract.Contract) (contract.Subject, error) {
	subject := contract.Subject{
		Base: func(ctx context.Context, ref string) ([]digest.Digest, error) {
			return outsideBaseLayers(ctx, ws, source.Image, cmp.Or(ref, c.Base()))
		},
		Listing: func(ctx context.Context) (oci.Listing, error) { return ws.Listing(ctx, source) },
	}

	// Probes need the image in the cache, where the engine reads it. A registry's image goes there too if there is a
	// cache to be had, so that its layers are not fetched again for the content of a file.
	var err error
	if !c.HasProbes() && (source.Local || ws.OpenCacheAndEngine() != nil) {
		subject.Image, err = ws.Scan(ctx, source, index.Options{})
		return subject, err
	}

	if err := ws.OpenCacheAndEngine(); err != nil {
		return subject, err
	}
	cached, err := ws.Pull(ctx, source)
	if err != nil {
		return subject, err
	}

	subject.Image = cached
	subject.Probe = ws.Prober(cached)
	if source.Local {
		// Contents come from the bytes that were given, and not from the cache's copy of them.
		subject.Image, err = image.New(source.Name, source.Image, cached.Layers())
	}
	return subject, err
}

// outsideBaseLayers finds the base of an image that was built elsewhere, through the lock file of the project that is at
// hand. The empty reference stands for the base that the image's annotations name.
func outsideBaseLayers(ctx context.Context, ws *workspace.Workspace, img *oci.Image, ref string) ([]digest.Digest, error) {
	if ref == "" {
		name := img.Manifest.Annotations[ocispec.AnnotationBaseImageName]
		pinned := img.Manifest.Annotations[ocispec.AnnotationBaseImageDigest]
		if name == "" || pinned == "" {
			return nil, errors.New("the image does not say what it was built on; name its base in a `base` check")
		}

		tagged, _ := pins.WithoutDigest(name)
		ref = tagged + "@" + pinned
	}

	p, err := projectAtHand(ctx, ws)
	if err != nil {
		return nil, err
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	return p.pinnedLayers(ctx, nil, ref, img.Platform())
}

// projectAtHand gives a project without images if none was named or found. The folder's lock file and --replace still count.
func projectAtHand(ctx context.Context, ws *workspace.Workspace) (*Project, error) {
	p, err := ReadProject(ctx, ws, ws.Options)
	if p != nil || ws.Options.File != "" {
		return p, err
	}

	dir, err := filepath.Abs(ws.Env.Dir)
	if err != nil {
		return nil, err
	}
	return newProject(ws, &project.Project{Dir: dir}, ws.Options), nil
}
