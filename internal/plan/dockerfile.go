package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"sort"
	"strconv"
	"strings"
	"sync"

	"github.com/containerd/platforms"
	"github.com/distribution/reference"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/problem"
)

// dockerfile is a parsed Dockerfile. It tells what the converter's graph does not: the stages, and what is on each line.
type dockerfile struct {
	input        Input
	instructions map[int]*parser.Node // by their first lines
	stages       []*stage
	named        map[string]*stage
	variables    *variables
	secrets      *secrets
	// redacted gives the text without the secrets that are written in it.
	redacted func() string
}

// stage starts from an earlier stage, from an image, or from scratch.
type stage struct {
	name     string
	line     int // of its FROM
	commands []instructions.Command

	parent   *stage
	ref      string
	platform ocispec.Platform
	// fromArgs are the global arguments that its FROM uses.
	fromArgs []string
}

// read parses a Dockerfile, and refuses one that the converter cannot be given.
func read(in Input) (*dockerfile, error) {
	if err := checkIsText(in); err != nil {
		return nil, err
	}

	d, parseErr := parse(in)
	// Another frontend may have a syntax of its own, so that is the mistake to report.
	if err := d.checkFrontend(); err != nil {
		return nil, err
	}
	if parseErr != nil {
		return nil, d.locate(parseErr)
	}
	if err := d.checkEpoch(); err != nil {
		return nil, err
	}
	return d, nil
}

// parse gives as much as could be read, even with an error, since the error's message quotes the text.
func parse(in Input) (*dockerfile, error) {
	d := &dockerfile{input: in, instructions: map[int]*parser.Node{}, named: map[string]*stage{}, secrets: &secrets{}}
	d.redacted = sync.OnceValue(d.redact)
	for name, value := range in.Args {
		d.secrets.learn(name, value)
	}

	parsed, err := parser.Parse(bytes.NewReader(in.Dockerfile))
	if err != nil {
		return d, err
	}
	for _, n := range parsed.AST.Children {
		d.instructions[n.StartLine] = n
		d.secrets.learnWritten(n)
	}

	// This linter reports nothing. Without one, the parser crashes on a `# check=` comment.
	stages, globals, err := instructions.Parse(parsed.AST, linter.New(&linter.Config{}))
	if err != nil || len(stages) == 0 {
		return d, err
	}
	d.variables = newVariables(in, parsed.EscapeToken, cmp.Or(in.Target, stages[len(stages)-1].Name), d.secrets)
	d.variables.declareGlobals(globals)
	for _, s := range stages {
		d.addStage(s)
	}

	// A stage that is not built is still quoted in reports, so its secrets must be known too.
	scopes := map[*stage]*scope{}
	for _, s := range d.stages {
		scopes[s] = d.variables.evaluate(scopes[s.parent], s.fromArgs, s.commands)
	}
	return d, nil
}

// addStage passes over a FROM that makes no sense, which the converter reports.
func (d *dockerfile) addStage(parsed instructions.Stage) {
	base, baseArgs := d.variables.expandGlobal(parsed.BaseName)
	platform, platformArgs := d.variables.expandGlobal(parsed.Platform)

	s := &stage{
		name:     cmp.Or(parsed.Name, fmt.Sprintf("stage-%d", len(d.stages))),
		line:     firstLine(parsed.Location),
		commands: parsed.Commands,
		parent:   d.named[base],
		platform: d.input.Platform,
		fromArgs: append(baseArgs, platformArgs...),
	}
	if s.parent == nil {
		s.ref = shortRef(base)
	}
	if p, err := platforms.Parse(platform); err == nil {
		s.platform = p
	}

	d.stages = append(d.stages, s)
	if parsed.Name != "" {
		d.named[parsed.Name] = s
	}
}

// shortRef gives a reference as a Resolver gets it, or "" for scratch and for what is no reference.
func shortRef(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil || ref == "scratch" {
		return ""
	}
	return reference.FamiliarString(reference.TagNameOnly(named))
}

// triggers lists the instructions that the stage leaves, with ONBUILD, to those that start from it.
func (s *stage) triggers() []string {
	var triggers []string
	for _, command := range s.commands {
		if onbuild, ok := command.(*instructions.OnbuildCommand); ok {
			triggers = append(triggers, onbuild.Expression)
		}
	}
	return triggers
}

// target gives the stage that is built. The converter has checked that there is one.
func (d *dockerfile) target() *stage {
	return cmp.Or(d.named[strings.ToLower(d.input.Target)], d.stages[len(d.stages)-1])
}

// stageCalled finds a stage by its name or its number, or gives nil.
func (d *dockerfile) stageCalled(name string) *stage {
	if index, err := strconv.Atoi(name); err == nil && index >= 0 && index < len(d.stages) {
		return d.stages[index]
	}
	return d.named[strings.ToLower(name)]
}

func (d *dockerfile) stageAt(line int) *stage {
	return d.stages[max(0, d.stagesThrough(line)-1)]
}

// stagesThrough counts the stages that start on or before a line.
func (d *dockerfile) stagesThrough(line int) int {
	return sort.Search(len(d.stages), func(i int) bool { return d.stages[i].line > line })
}

func (d *dockerfile) lastLineOf(s *stage) int {
	if next := d.stagesThrough(s.line); next < len(d.stages) {
		return d.stages[next].line - 1
	}
	return math.MaxInt
}

func (d *dockerfile) stageNames() []string {
	names := make([]string, len(d.stages))
	for i, s := range d.stages {
		names[i] = s.name
	}
	return names
}

// instructionAt gives the instruction that starts on a line, as a step is called in reports.
func (d *dockerfile) instructionAt(line int) string {
	return d.stepName(d.instructions[line].Original)
}

func (d *dockerfile) stepName(instruction string) string {
	name := strings.Join(strings.Fields(d.secrets.redact(instruction)), " ")
	return strings.ToValidUTF8(name, "\ufffd") // engines take no other names
}

func (d *dockerfile) errorf(line int, format string, args ...any) problem.List {
	mistake := problem.At(d.input.File, line, "%s", d.secrets.redact(fmt.Sprintf(format, args...)))
	if line > 0 {
		mistake[0].Excerpt = problem.Excerpt(d.redacted(), line)
	}
	return mistake
}

// locate gives an error of the parser or the converter its file, its line and the text around it.
func (d *dockerfile) locate(err error) error {
	if mistakes, ok := errors.AsType[problem.List](err); ok {
		return mistakes
	}

	line := 0
	if located, ok := errors.AsType[*parser.LocationError](err); ok && len(located.Locations) > 0 {
		line = firstLine(located.Locations[0])
	}
	if unresolved, ok := errors.AsType[*resolveError](err); ok {
		return d.errorf(line, "%v", unresolved)
	}
	if strings.Contains(err.Error(), "device feature is only supported") {
		// The converter's own advice is to change the syntax line, which would not help.
		return d.errorf(line, "RUN --device cannot be used, since Layerproof cannot pass a device on to either engine; "+
			"remove the flag, or build this image with Docker and give it to `layerproof check`")
	}
	return d.errorf(line, "%v", err)
}

func firstLine(location []parser.Range) int {
	if len(location) == 0 {
		return 0
	}
	return location[0].Start.Line
}
