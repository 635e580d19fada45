// Package linkage reads what an image's ELF files need, and finds it in the image as the dynamic loader would.
package linkage

import (
	"context"
	"slices"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
)

// Loader follows the rules of glibc's and musl's dynamic loaders in an image, without running anything.
type Loader struct {
	image   *image.Image
	objects map[index.Pos]*Object
	// configs are the loaders' own files, by path. One that the image lacks is nil.
	configs map[string][]byte
	// cache is ld.so.cache, once it has been read: the paths for each name of a library.
	cache map[string][]string
}

// New gives a loader that has read nothing yet.
func New(img *image.Image) *Loader {
	return &Loader{image: img, objects: map[index.Pos]*Object{}, configs: map[string][]byte{}}
}

// Linked is what a program would be loaded with.
type Linked struct {
	Program *index.File
	// Libraries are those that it needs itself or through others, and its interpreter.
	Libraries []*index.File
	Missing   []Missing
}

// Missing is a library that the loader would not find.
type Missing struct {
	Name     string
	NeededBy *index.File
	// Unfit is a file that was found under the name, and is damaged or for another processor.
	Unfit *index.File
}

// Link finds the libraries of ELF files that have been read. All of them advance together, so that each level of
// dependencies costs one pass over the layers.
func (l *Loader) Link(ctx context.Context, programs []*index.File) ([]Linked, error) {
	processes := make([]*process, len(programs))
	for i, program := range programs {
		p, err := l.start(ctx, program)
		if err != nil {
			return nil, err
		}
		processes[i] = p
	}

	for slices.ContainsFunc(processes, func(p *process) bool { return len(p.requests) > 0 }) {
		var candidates []*index.File
		for _, p := range processes {
			for _, r := range p.requests {
				candidates = append(candidates, l.files(r.paths)...)
			}
		}
		if err := l.Read(ctx, candidates); err != nil {
			return nil, err
		}

		for _, p := range processes {
			p.advance()
		}
	}

	linked := make([]Linked, len(processes))
	for i, p := range processes {
		linked[i] = p.linked
	}
	return linked, nil
}

// process is a program that is being loaded.
type process struct {
	linked Linked
	loader *Loader
	libc   libc
	// known has each name that was looked for, and the soname of each library that was found.
	known    map[string]bool
	requests []request
}

// loaded is a file of a process.
type loaded struct {
	object *Object
	file   *index.File
	origin string  // the folder that $ORIGIN stands for
	parent *loaded // what needed it
}

// request is a library that is needed, and the paths at which it is sought, in order.
type request struct {
	name  string
	by    *loaded
	paths []string
}

func (l *Loader) start(ctx context.Context, program *index.File) (*process, error) {
	main := &loaded{object: l.Object(program), file: program, origin: program.Node.Parent().Path()}
	p := &process{linked: Linked{Program: program}, loader: l, known: map[string]bool{main.object.soname: true}}
	if main.object.Static() {
		return p, nil
	}

	var err error
	p.libc, err = l.libcOf(ctx, main.object)
	if err != nil {
		return nil, err
	}

	if interpreter := main.object.Interpreter; interpreter != "" {
		p.requests = []request{{name: interpreter, by: main, paths: []string{interpreter}}}
	}
	p.request(main)
	return p, nil
}

// request opens a request for each library that a file needs.
func (p *process) request(by *loaded) {
	for _, name := range by.object.Needed {
		if !p.libc.provides(name) {
			p.requests = append(p.requests, request{name: name, by: by, paths: p.loader.paths(p.libc, name, by)})
		}
	}
}

// advance settles the open requests, and opens those of the libraries that it finds. The loader too goes breadth first.
func (p *process) advance() {
	requests := p.requests
	p.requests = nil

	for _, r := range requests {
		if p.known[r.name] {
			continue
		}
		p.known[r.name] = true

		library, unfit := p.choose(r)
		if library == nil {
			p.linked.Missing = append(p.linked.Missing, Missing{Name: r.name, NeededBy: r.by.file, Unfit: unfit})
			continue
		}

		p.known[library.object.soname] = true
		if !slices.Contains(p.linked.Libraries, library.file) {
			p.linked.Libraries = append(p.linked.Libraries, library.file)
			p.request(library)
		}
	}
}

// choose passes over a library for another processor, as glibc does. Any other file that is no library ends the search.
func (p *process) choose(r request) (library *loaded, unfit *index.File) {
	for _, name := range r.paths {
		f := p.loader.file(name)
		if f == nil {
			continue
		}

		object := p.loader.Object(f)
		switch {
		case !object.Processor.IsELF() || object.Damage != nil:
			return nil, f
		case object.Processor == r.by.object.Processor:
			return &loaded{object: object, file: f, origin: folderOf(name), parent: r.by}, nil
		}
		unfit = f
	}
	return nil, unfit
}

// file gives the regular file that a path leads to, or nil.
func (l *Loader) file(name string) *index.File {
	f, err := l.image.Tree().Stat(name)
	if err != nil || f.Type != index.Regular {
		return nil
	}
	return f
}

func (l *Loader) files(names []string) []*index.File {
	var files []*index.File
	for _, name := range names {
		if f := l.file(name); f != nil {
			files = append(files, f)
		}
	}
	return files
}
