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
	cache   map[string][]string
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
		var err error
		if processes[i], err = l.start(ctx, program); err != nil {
			return nil, err
		}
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
		linked[i] = p.Linked
	}
	return linked, nil
}

// process is a program that is being loaded.
type process struct {
	Linked
	loader *Loader
	libc   libc
	// known has each name that was looked for, and the soname of each library that was found.
	known    map[string]bool
	requests []request
}

// loaded is a file of a process.
type loaded struct {
	*Object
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
	main := &loaded{Object: l.Object(program), file: program, origin: program.Node.Parent().Path()}
	p := &process{Linked: Linked{Program: program}, loader: l, known: map[string]bool{main.soname: true}}
	if main.Static() {
		return p, nil
	}

	var err error
	if p.libc, err = l.libcOf(ctx, main.Object); err != nil {
		return nil, err
	}

	if main.Interpreter != "" {
		p.requests = []request{{main.Interpreter, main, []string{main.Interpreter}}}
	}
	p.request(main)
	return p, nil
}

func (p *process) request(by *loaded) {
	for _, name := range by.Needed {
		if !p.libc.provides(name) {
			p.requests = append(p.requests, request{name, by, p.loader.paths(p.libc, name, by)})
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
			p.Missing = append(p.Missing, Missing{Name: r.name, NeededBy: r.by.file, Unfit: unfit})
			continue
		}

		p.known[library.soname] = true
		if !slices.Contains(p.Libraries, library.file) {
			p.Libraries = append(p.Libraries, library.file)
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
		case object.Processor == r.by.Processor:
			return &loaded{Object: object, file: f, origin: folderOf(name), parent: r.by}, nil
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
