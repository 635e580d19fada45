package build

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan/pins"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/lockfile"
)

// standIn is what `replace` or --replace puts in place of a reference: an image of the project, a folder, or an IMAGE.
type standIn struct {
	written  string         // as messages show it
	image    *project.Image // nil unless it is an image of the project
	ref      string         // a path or a registry reference
	local    bool           // ref is a path, or an image in Docker
	folder   bool           // ref is a folder of plain files, which serves as a build context
	fromFlag bool
	replaces string // the reference that it was found for; empty for an imported image's named context
}

func (p *Project) readStandIns() {
	p.standIns = map[string]standIn{}

	for _, ref := range slices.Sorted(maps.Keys(p.Spec.Replace)) {
		given := p.Spec.Replace[ref]
		p.fetchStandIn(given.Value)
		s, err := p.newStandIn(given.Value, p.Spec.Abs(given.Value))
		if err != nil {
			p.problems.Add(problem.At(p.Spec.File, given.Line, "replace: %v", err))
			continue
		}
		p.standIns[lockfile.Normalize(ref)] = s
	}

	for _, text := range p.opts.Replace {
		ref, value, _ := strings.Cut(text, "=")
		if _, err := reference.ParseNormalizedNamed(ref); err != nil || value == "" {
			p.problems.Add(fmt.Errorf("--replace %s: write it as REF=IMAGE, such as debian:trixie-slim=./debian.tar", text))
			continue
		}

		s, err := p.newStandIn(value, value)
		if err != nil {
			p.problems.Add(fmt.Errorf("--replace: %w", err))
			continue
		}
		s.fromFlag = true
		p.standIns[lockfile.Normalize(ref)] = s
	}
}

// newStandIn finds out what a value names. asPath is where to look for it, in case it is a file.
func (p *Project) newStandIn(value, asPath string) (standIn, error) {
	s := standIn{written: p.ws.Env.ShortPath(value), image: p.Spec.Image(value), ref: asPath}
	if s.image != nil {
		return s, nil
	}

	if workspace.InDocker(value) {
		return standIn{written: value, ref: value, local: true}, nil
	}

	path, _, _ := p.ws.Env.SplitLocal(asPath)
	info, err := os.Stat(path)
	if err == nil {
		s.local = true
		s.folder = info.IsDir() && !oci.IsLayout(path)
		return s, nil
	}

	if oci.LooksLikePath(value) {
		return standIn{}, fmt.Errorf("%s cannot be read: %w", value, problem.Cause(err))
	}
	if !strings.ContainsAny(value, ":/@") {
		return standIn{}, fmt.Errorf("%q is neither a file nor an image of the project (%s); give a registry's image with its tag",
			value, problem.Hint(value, p.Spec.Names()))
	}
	s.ref = lockfile.Normalize(value)
	return s, nil
}

// standIn finds what replaces a reference. One that was given for a tag also holds when the Dockerfile adds a digest.
func (p *Project) standIn(ref string) (standIn, bool) {
	if s, ok := p.standIns[lockfile.Normalize(ref)]; ok {
		return s, true
	}

	tagged, _ := pins.WithoutDigest(ref)
	s, ok := p.standIns[tagged]
	return s, ok
}

// noteUnusedStandIns warns only of flags. The project file's stand-ins may be for images that were not selected.
func (p *Project) noteUnusedStandIns() {
	unused := maps.Clone(p.standIns)
	for _, t := range p.Targets {
		for _, use := range t.outline.Uses {
			s, _ := p.standInFor(t.Spec, use.Ref)
			tagged, _ := pins.WithoutDigest(s.replaces)
			delete(unused, s.replaces)
			delete(unused, tagged)
		}
	}

	for _, ref := range slices.Sorted(maps.Keys(unused)) {
		if unused[ref].fromFlag {
			p.ws.Display.Notef("warning: --replace %s changes nothing, since no Dockerfile names that", ref)
		}
	}
}

// standInPaths lists the stand-ins that are on this machine. Those of the flags count even if the project is nil.
func standInPaths(ws *workspace.Workspace, p *Project) []string {
	var refs []string
	for _, text := range ws.Options.Replace {
		_, ref, _ := strings.Cut(text, "=")
		refs = append(refs, ref)
	}

	if p != nil {
		for _, given := range p.Spec.Replace {
			refs = append(refs, p.Spec.Abs(given.Value))
		}
	}
	return ws.Env.LocalPaths(refs...)
}
