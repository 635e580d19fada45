// Package checks holds an image to a Layerproof contract, from Go. It takes any go-containerregistry image, such as one
// that ko has built or crane has pulled, and needs neither the command line nor an engine.
//
// In a test, [Contract.Test] makes a subtest of each check:
//
//	func TestImage(t *testing.T) {
//		contract, err := checks.Load("contract.yaml", nil)
//		if err != nil {
//			t.Fatal(err)
//		}
//		contract.Test(t, img)
//	}
//
// A check that needs more than the one image ends in an error that says so, and never in a pass:
//
//   - run and scenario, and the command tests of container-structure-test, need an engine;
//   - base, and budget with without_base, need the base image;
//   - budget with update needs the earlier release;
//   - platforms, and annotations without "of: manifest", need the index.
package checks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// Contract is a file of checks that an image must meet. It can be used for several images, at the same time too.
type Contract struct {
	dir       string // the working folder at the time of Load
	file      string
	variables map[string]string
}

// Result has the verdicts on one image.
type Result struct {
	// Checks are in the contract's order. There is at least one.
	Checks []report.Check
	// Skipped are the checks whose `when` is for other platforms.
	Skipped []report.Skipped
}

// Load opens a contract, or a container-structure-test file, and reports each mistake in it with its line.
//
// The variables give values to the contract's ${{ NAME }}, and may be nil. An image brings more: the build arguments in
// its history, and TARGETPLATFORM, TARGETOS and TARGETARCH. Those given here outweigh them. So the file is read again
// for each image, and a variable without a value is reported only then.
func Load(file string, variables map[string]string) (*Contract, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}

	_, err = contract.Load(dir, file, variables)
	mistakes := slices.DeleteFunc(problem.Of(err), dependsOnImage)
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	return &Contract{dir: dir, file: file, variables: maps.Clone(variables)}, nil
}

// dependsOnImage reports whether the variables of an image might do away with a mistake.
func dependsOnImage(mistake report.Problem) bool {
	// The note that there are more mistakes than can be listed has no file.
	return mistake.File == "" || strings.Contains(mistake.Message, contract.UnknownVariable)
}

// Check holds an image to the contract. The error is nil only if every check that applies has passed.
//
// If a check failed or could not be evaluated, the error describes it, and the result has all the verdicts. The result
// is nil only if the image or the contract could not be read.
func (c *Contract) Check(ctx context.Context, img v1.Image) (*Result, error) {
	envelope, err := envelopeOf(ctx, img)
	if err != nil {
		return nil, fmt.Errorf("the image cannot be read: %w", err)
	}

	loaded, err := contract.Load(c.dir, c.file, c.variablesFor(envelope))
	if err != nil {
		return nil, err
	}

	indexed, err := image.Scan(ctx, envelope.Descriptor.Digest.String(), envelope, index.Options{})
	if err != nil {
		return nil, fmt.Errorf("the image cannot be read: %w", err)
	}

	result := &Result{
		Checks:  loaded.Evaluate(ctx, contract.Subject{Image: indexed}),
		Skipped: loaded.Skipped(envelope.Platform()),
	}

	var failures []error
	for _, check := range result.Checks {
		failures = append(failures, failureOf(check))
	}
	return result, errors.Join(failures...)
}

// variablesFor gives the same variables as `layerproof check` does.
func (c *Contract) variablesFor(envelope *oci.Image) map[string]string {
	platform := envelope.Platform()

	variables := image.Args(envelope)
	variables["TARGETPLATFORM"] = oci.FormatPlatform(platform)
	variables["TARGETOS"] = platform.OS
	variables["TARGETARCH"] = platform.Architecture
	maps.Copy(variables, c.variables)
	return variables
}

// failureOf says where a check is and how it fell short. It is nil for a pass.
func failureOf(check report.Check) error {
	if check.Status == report.Pass {
		return nil
	}

	heading := problem.Line(report.Problem{File: check.File, Line: check.Line, Message: check.Name})
	details := strings.Join(phrase.Details(check), "\n  ")
	return fmt.Errorf("%s: %s\n  %s", phrase.Escape(heading), check.Status, details)
}
