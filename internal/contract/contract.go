// Package contract reads contracts, and evaluates them on an image. A contract is a YAML file of checks, each a
// statement that the image must meet. A probe is a check that runs a container, and so needs an engine.
//
// The files are named by what they hold:
//
//	load.go               reads a contract and the files that it includes
//	evaluate.go           runs all the checks of a contract
//	evaluation.go         what one check may ask, and how it reports
//	kinds.go              the list of the kinds of check, and how to add one
//	kind_*.go             one kind each
//	syntax*.go            the values that keys take: paths, names, modes, variables
//	rules_*.go            rules for a text, and for the values in JSON and YAML
//	probe*.go             what the kinds that run a container share
//	scenario_*.go         the steps of a scenario
//	structuretest*.go     files of container-structure-test, read as contracts
package contract

import "slices"

// Contract is a list of checks, with those of the files that it includes.
type Contract struct {
	File   string
	checks []*check
}

// Base gives the reference of the contract's first base check that names just one, or "".
func (c *Contract) Base() string {
	for _, check := range c.checks {
		if b, ok := check.kind.(*baseCheck); ok && len(b.Refs) == 1 {
			return b.Refs[0]
		}
	}
	return ""
}

// HasProbes reports whether evaluating the contract needs an engine.
func (c *Contract) HasProbes() bool { return slices.ContainsFunc(c.checks, (*check).isProbe) }
