package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// Use is a reference that a Dockerfile needs, with the first line that does. A trigger has the line of its FROM.
type Use struct {
	Ref      string
	Platform ocispec.Platform
	Line     int
}

// Outline is what can be told of a Dockerfile without its bases' files.
type Outline struct {
	Uses []Use
	// Declared has the value of each ARG, and Args also the given arguments that no ARG declares. Where stages
	// disagree, the target decides, then what it starts from, and then what it copies from, in that order.
	Declared, Args map[string]string
	// Triggers are the instructions that the image leaves, with ONBUILD, to those that are built on it.
	Triggers []string

	source *dockerfile
}

// Survey outlines a Dockerfile as if no image had ONBUILD triggers. It ignores the mistakes that the right base might
// mend, and Build reports those.
//
// The converter has an outline of its own, which cannot serve. It gives no lines, misses the images of a stage that
// only a trigger needs, picks at random among stages' arguments, and never ends if a trigger names its own stage.
func Survey(ctx context.Context, in Input) (Outline, error) {
	unread := Outline{Args: maps.Clone(in.Args)}
	d, err := read(in)
	if err != nil {
		return unread, err
	}
	if err := d.checkLength(); err != nil {
		return unread, err
	}

	// The converter checks the stages before it asks for the first base.
	stop := func(context.Context, string, ocispec.Platform) (*Base, error) { return nil, errors.ErrUnsupported }
	if _, err := d.convert(ctx, newResolver(d, stop)); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return unread, d.locate(err)
	}

	return d.outline(func(Use) []string { return nil }), nil
}

// WithTriggers gives the outline with all that its bases' ONBUILD triggers need: the images that they name, and the
// stages, which may start from images with triggers of their own.
func (o Outline) WithTriggers(triggersOf func(base Use) []string) Outline {
	if o.source == nil {
		return o
	}
	return o.source.outline(triggersOf)
}

func (d *dockerfile) outline(triggersOf func(Use) []string) Outline {
	s := d.newSurveyor(triggersOf)
	s.visit(d.target())

	args := maps.Clone(s.declared)
	maps.Copy(args, d.input.Args)
	uses := slices.SortedFunc(maps.Values(s.uses), func(a, b Use) int {
		return cmp.Or(a.Line-b.Line, strings.Compare(a.key(), b.key()))
	})
	return Outline{Uses: uses, Declared: s.declared, Args: args, Triggers: d.target().triggers(), source: d}
}

func (u Use) key() string { return u.Ref + " " + oci.FormatPlatform(u.Platform) }

// surveyor goes through the stages that the target needs.
type surveyor struct {
	source     *dockerfile
	triggersOf func(Use) []string

	evaluated map[*stage]*evaluatedStage
	visited   map[*stage]bool

	uses     map[string]Use
	declared map[string]string
}

type evaluatedStage struct {
	scope *scope
	// commands start with the triggers that the stage sets off.
	commands []instructions.Command
}

func (d *dockerfile) newSurveyor(triggersOf func(Use) []string) *surveyor {
	return &surveyor{
		source:     d,
		triggersOf: triggersOf,
		evaluated:  map[*stage]*evaluatedStage{},
		visited:    map[*stage]bool{},
		uses:       map[string]Use{},
		declared:   map[string]string{},
	}
}

func (s *surveyor) visit(st *stage) {
	if st == nil || s.visited[st] {
		return
	}
	s.visited[st] = true

	evaluated := s.evaluate(st)
	for name, value := range evaluated.scope.args {
		if _, decided := s.declared[name]; !decided {
			s.declared[name] = value
		}
	}

	s.visit(st.parent)
	for _, command := range evaluated.commands {
		for _, from := range readsFrom(command) {
			if other := s.source.stageCalled(from); other != nil {
				s.visit(other)
			} else {
				s.add(Use{Ref: shortRef(from), Platform: s.source.input.Platform, Line: firstLine(command.Location())})
			}
		}
	}
}

func (s *surveyor) evaluate(st *stage) *evaluatedStage {
	if done := s.evaluated[st]; done != nil {
		return done
	}

	var inherited *scope
	var triggers []string
	if st.parent != nil {
		inherited = s.evaluate(st.parent).scope
		triggers = st.parent.triggers()
	} else if st.ref != "" {
		base := Use{Ref: st.ref, Platform: st.platform, Line: st.line}
		s.add(base)
		triggers = s.triggersOf(base)
	}

	commands := append(parseTriggers(triggers, st.line), st.commands...)
	s.evaluated[st] = &evaluatedStage{scope: s.source.variables.evaluate(inherited, st.fromArgs, commands), commands: commands}
	return s.evaluated[st]
}

func (s *surveyor) add(use Use) {
	if use.Ref == "" {
		return
	}
	if earlier, known := s.uses[use.key()]; !known || use.Line < earlier.Line {
		s.uses[use.key()] = use
	}
}

// parseTriggers puts the triggers on a line. It passes over one that cannot be parsed, which the converter reports.
func parseTriggers(triggers []string, line int) []instructions.Command {
	var commands []instructions.Command
	for _, trigger := range triggers {
		parsed, err := parser.Parse(strings.NewReader(trigger))
		if err != nil {
			continue
		}

		for _, n := range parsed.AST.Children {
			n.StartLine, n.EndLine = line, line
			n.PrevComment = nil // ParseCommand crashes on a `# check=` comment
			if command, err := instructions.ParseCommand(n); err == nil {
				commands = append(commands, command)
			}
		}
	}
	return commands
}

// readsFrom lists the stages and images that a command copies or mounts from.
func readsFrom(command instructions.Command) []string {
	var names []string
	switch c := command.(type) {
	case *instructions.CopyCommand:
		names = append(names, c.From)
	case *instructions.RunCommand:
		for _, mount := range instructions.GetMounts(c) {
			names = append(names, mount.From)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
