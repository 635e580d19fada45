package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/layerproof/layerproof/internal/leaks"
)

// lines tells what stands on each line of a Dockerfile.
type lines struct {
	text   map[int]string // each instruction as written, by its first line
	stages []stage
}

type stage struct {
	name string
	from int
}

func readLines(in Input) (*lines, error) {
	if err := cmp.Or(checkEncoding(in), checkSyntax(in)); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(bytes.NewReader(in.Dockerfile))
	if err != nil {
		return nil, in.locate(err)
	}
	l := &lines{text: map[int]string{}}
	for _, n := range parsed.AST.Children {
		l.text[n.StartLine] = leaks.Redact(strings.Join(strings.Fields(n.Original), " "))
	}
	stages, _, err := instructions.Parse(parsed.AST, nil)
	if err != nil {
		return nil, in.locate(err)
	}
	for i, s := range stages {
		l.stages = append(l.stages, stage{cmp.Or(s.Name, fmt.Sprintf("stage-%d", i)), s.Location[0].Start.Line})
	}
	return l, nil
}

// Redacted gives the Dockerfile's text for a report, without the secrets that are written in it.
func (in Input) Redacted() string {
	var out strings.Builder
	for line := range strings.Lines(string(in.Dockerfile)) {
		text := strings.TrimSuffix(line, "\n")
		out.WriteString(leaks.Redact(text) + line[len(text):])
	}
	return out.String()
}

func (l *lines) stageAt(line int) stage {
	var at stage
	for _, s := range l.stages {
		if s.from <= line {
			at = s
		}
	}
	return at
}

func (l *lines) stageNames() []string {
	names := make([]string, len(l.stages))
	for i, s := range l.stages {
		names[i] = s.name
	}
	return names
}

// end gives the last line of a stage. The empty name stands for the last stage.
func (l *lines) end(name string) int {
	for i, s := range l.stages[1:] {
		if strings.EqualFold(l.stages[i].name, name) {
			return s.from - 1
		}
	}
	return math.MaxInt
}
