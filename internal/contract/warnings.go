package contract

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/report"
)

// Warnings says what is wrong with an image whatever its contract says: that it starts a program which was built for
// another processor. It reads no layer, unless the index is from a cache that lacks the answer.
func Warnings(ctx context.Context, img *image.Image) ([]report.Problem, error) {
	want := img.OCI().Platform().Architecture

	var warnings []report.Problem
	for _, f := range startedPrograms(img) {
		processor, err := img.Processor(ctx, f)
		if err != nil {
			return nil, err
		}

		// Every amd64 processor runs 386 programs. Many arm64 processors do not run those for arm.
		have := processor.Architecture()
		if !processor.IsELF() || have == want || have == "386" && want == "amd64" {
			continue
		}

		warning := report.Problem{Message: printable(fmt.Sprintf(
			"the image is for %s, but it starts %s, which is built for %s; build or download that for TARGETARCH", want, f.Node.Path(), have))}
		if origin := img.OriginOf(f); origin != nil {
			warning.File, warning.Line = origin.File, origin.Line
		}
		warnings = append(warnings, warning)
	}
	return warnings, nil
}

// startedPrograms finds the entrypoint, and what a shell, an init or a wrapper script would go on to start.
func startedPrograms(img *image.Image) []*index.File {
	config := img.OCI().Config.Config
	args := slices.Concat(config.Entrypoint, config.Cmd)

	var programs []*index.File
	for i, arg := range args {
		switch {
		case i == 0, i == len(config.Entrypoint), args[i-1] == "--":
			// The argument names a program as it stands.
		case args[i-1] == "-c":
			// It is a shell's script, whose first word does.
			arg, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimSpace(arg), "exec "), " ")
		default:
			continue
		}

		if f := findProgram(img, arg); f != nil && !slices.Contains(programs, f) {
			programs = append(programs, f)
		}
	}
	return programs
}
