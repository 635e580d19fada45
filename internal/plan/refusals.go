package plan

import (
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/layerproof/layerproof/internal/limits"
)

// syntaxArg is the build argument that takes the place of a Dockerfile's `# syntax=` line, as with Docker.
const syntaxArg = "BUILDKIT_SYNTAX"

// checkFrontend refuses a Dockerfile that asks for another program to read it, since that may give it another meaning.
func (d *dockerfile) checkFrontend() error {
	const reason = "Layerproof converts Dockerfiles with the standard one; name docker/dockerfile or a mirror of it"

	if given := strings.Fields(d.input.Args[syntaxArg]); len(given) > 0 {
		if isStandardFrontend(given[0]) {
			return nil
		}
		return d.errorf(0, "the frontend %q cannot be used: %s, or drop the build argument %s", given[0], reason, syntaxArg)
	}

	frontend, _, location, found := parser.DetectSyntax(d.input.Dockerfile)
	if !found || isStandardFrontend(frontend) {
		return nil
	}
	return d.errorf(max(1, firstLine(location)), "the frontend %q cannot be used: %s, or remove the line", frontend, reason)
}

// isStandardFrontend goes by the end of the name, since a mirror puts its host and often a folder before it.
func isStandardFrontend(ref string) bool {
	if ref == "dockerfile.v0" { // the one that is built into BuildKit
		return true
	}

	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return false
	}
	return strings.HasSuffix(strings.TrimSuffix(named.Name(), "-upstream"), "/docker/dockerfile")
}

const epochArg = "SOURCE_DATE_EPOCH"

// checkEpoch refuses an epoch that is no number. BuildKit also takes "context" or a stage's name, for the time of a
// commit or a download. Only a daemon can look that up, and without one the converter would drop the epoch in silence.
func (d *dockerfile) checkEpoch() error {
	if len(d.stages) == 0 {
		return nil
	}

	epoch, given := d.input.Args[epochArg]
	if !given {
		epoch = d.variables.globals[epochArg]
	}
	if _, err := strconv.ParseInt(epoch, 10, 64); err == nil || epoch == "" {
		return nil
	}
	return d.errorf(d.variables.lines[epochArg], "%s is %q, and Layerproof cannot take a time from that; "+
		"give a number of seconds since 1970, as with --build-arg %s=$(git log -1 --format=%%ct)", epochArg, epoch, epochArg)
}

// checkLength refuses a stage whose own instructions make too many layers. It spares the converter such a stage, on
// which its time grows with the square of the length. checkDepth has the exact count.
func (d *dockerfile) checkLength() error {
	if len(d.stages) == 0 {
		return nil
	}

	survey := d.newSurveyor(func(Use) []string { return nil })
	survey.visit(d.target())

	layers := map[*stage]int{}
	for _, s := range d.stages {
		if !survey.visited[s] {
			continue
		}

		layers[s] = layers[s.parent]
		for _, c := range s.commands {
			switch c.(type) {
			case *instructions.RunCommand, *instructions.CopyCommand, *instructions.AddCommand:
				layers[s]++
			}
			if layers[s] > limits.StageLayers {
				return d.tooDeep(firstLine(c.Location()))
			}
		}
	}
	return nil
}

// checkDepth refuses a stage that the engine would fail to mount, though only after running all the steps before.
func (p *Plan) checkDepth() error {
	layers := map[*Node]int{}
	for _, n := range p.Nodes() {
		if n.Base != nil {
			layers[n] = n.Base.layers()
			continue
		}

		layers[n] = layers[n.Parent()] + 1
		if layers[n] > limits.StageLayers {
			return p.source.tooDeep(n.Line())
		}
	}
	return nil
}

// layers goes by the history too, which is all that tells of the layers of an image that has yet to be built.
func (b *Base) layers() int {
	count := 0
	for _, entry := range b.Config.History {
		if !entry.EmptyLayer {
			count++
		}
	}
	return max(count, len(b.Config.RootFS.DiffIDs))
}

func (d *dockerfile) tooDeep(line int) error {
	return d.errorf(line, "the stage %s has more than the limit of %d layers, with those of its base, and an engine could not mount them; "+
		"join steps with &&, or start a new stage and copy the result into it", d.stageAt(line).name, limits.StageLayers)
}
