package contract

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/containerd/platforms"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/linkage"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/units"
)

// elfCheck says that programs are built for the right processor, and that their libraries are there.
type elfCheck struct {
	common
	Paths        []pattern           `yaml:"elf,required" doc:"Programs or libraries, or globs, which skip other files. Symlinks are followed."`
	Architecture oneOf[architecture] `yaml:"architecture" doc:"Such as amd64 or arm64, or any. The default is the image's."`
	Static       *bool               `yaml:"static" doc:"true if each must need no library, and false if each must need one."`
	Libraries    string              `yaml:"libraries" enum:"present any" doc:"By default, the loader must find every library that is needed. any drops that rule."`
	Except       []pattern           `yaml:"except" doc:"Paths or globs to skip, with all that is beneath them."`
}

type architecture string

const anyArchitecture architecture = "any"

func (a *architecture) UnmarshalText(text []byte) error {
	if architecture(text) == anyArchitecture {
		*a = anyArchitecture
		return nil
	}

	parsed, err := oci.ParsePlatform(string(text))
	if err != nil {
		return fmt.Errorf("%q is not an architecture like amd64 or arm64, nor any", text)
	}
	*a = architecture(platforms.Normalize(parsed).Architecture)
	return nil
}

func (c *elfCheck) subject() string { return list(c.Paths) }

func (c *elfCheck) Validate() error {
	return cmp.Or(needs("elf", len(c.Paths)), checkLeavesSome(c.Except, c.Paths))
}

func (c *elfCheck) evaluate(e *evaluation) error {
	loader := linkage.New(e.Image)
	files, err := c.files(e, loader)
	if err != nil || len(files) == 0 {
		return err
	}

	var sound []*index.File
	var architectures []string
	static := 0
	for _, f := range files {
		object := loader.Object(f)
		architectures = append(architectures, object.Processor.Architecture())
		if object.Static() {
			static++
		}
		if c.test(e, f, object) {
			sound = append(sound, f)
		}
	}

	architectures = slices.Compact(slices.Sorted(slices.Values(architectures)))
	e.saw("%s for %s, %d static", units.Count(len(files), "ELF file"), list(architectures), static)

	if c.Libraries == "any" || static == len(files) {
		return nil
	}
	return testLibraries(e, loader, sound)
}

// files reads what the check names, and gives the ELF files among it.
func (c *elfCheck) files(e *evaluation, loader *linkage.Loader) ([]*index.File, error) {
	excepted := e.nodes(c.Except)
	matches := make([][]*index.File, len(c.Paths))
	for i, p := range c.Paths {
		for _, name := range e.find(p, "an ELF file") {
			switch f, err := e.tree.Stat(name.Node.Path()); {
			case excepted.covers(name.Node):
			case err == nil && f.Type == index.Regular:
				matches[i] = append(matches[i], f)
			case !p.isGlob():
				e.blame(name, "an ELF file", describe(name))
			}
		}
	}
	if err := loader.Read(e.ctx, slices.Concat(matches...)); err != nil {
		return nil, err
	}

	var files []*index.File
	listed := map[*index.File]bool{}
	for i, p := range c.Paths {
		isELF := func(f *index.File) bool { return loader.Object(f).Processor.IsELF() }
		if p.isGlob() && !slices.ContainsFunc(matches[i], isELF) && e.passing() {
			return nil, fmt.Errorf("%s matches no ELF file, so the check would prove nothing; correct it", p)
		}

		for _, f := range matches[i] {
			if !isELF(f) && !p.isGlob() {
				e.blame(f, "an ELF file", "a file of another format")
			}
			if isELF(f) && !listed[f] {
				listed[f] = true
				files = append(files, f)
			}
		}
	}
	return files, nil
}

// test reports whether the file is fit to have its libraries sought.
func (c *elfCheck) test(e *evaluation, f *index.File, object *linkage.Object) bool {
	want := c.Architecture
	if want == nil {
		want = oneOf[architecture]{architecture(e.Image.OCI().Platform().Architecture)}
	}
	if have := object.Processor.Architecture(); !is(want, anyArchitecture) && !is(want, architecture(have)) {
		e.blame(f, "a file for "+want.String(), "one for "+have)
		return false
	}

	if object.Damage != nil {
		e.blame(f, "an ELF file", object.Damage.Error())
		return false
	}

	switch {
	case c.Static == nil || *c.Static == object.Static():
	case object.Static():
		e.blame(f, "a dynamically linked file", "a static one")
	default:
		e.blame(f, "a static file", "one that needs "+cmp.Or(list(object.Needed), object.Interpreter))
	}
	return true
}

func testLibraries(e *evaluation, loader *linkage.Loader, programs []*index.File) error {
	all, err := loader.Link(e.ctx, programs)
	if err != nil {
		return err
	}

	found, missing := map[*index.File]bool{}, map[string]bool{}
	for _, linked := range all {
		for _, library := range linked.Libraries {
			found[library] = true
		}

		for _, m := range linked.Missing {
			missing[m.Name] = true
			expected := "the library " + m.Name
			if m.NeededBy != linked.Program {
				expected += ", for " + m.NeededBy.Node.Path()
			}
			e.blame(linked.Program, expected, whyMissing(e, loader, m))
		}
	}

	e.saw("libraries: %s found, %s missing", units.Number(len(found)), units.Number(len(missing)))
	return nil
}

func whyMissing(e *evaluation, loader *linkage.Loader, m linkage.Missing) string {
	if m.Unfit != nil {
		object := loader.Object(m.Unfit)
		if object.Processor.IsELF() && object.Damage == nil {
			return fmt.Sprintf("only %s, which is for %s", m.Unfit.Node.Path(), object.Processor.Architecture())
		}
		return m.Unfit.Node.Path() + ", which is damaged or no library"
	}

	for _, f := range e.tree.Glob("/**/" + index.Quote(m.Name)) {
		if _, err := e.tree.Stat(f.Node.Path()); err == nil {
			return fmt.Sprintf("only %s, where the loader does not look; run ldconfig, or set LD_LIBRARY_PATH", f.Node.Path())
		}
	}
	return "none"
}
