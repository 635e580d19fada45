// Package fileop carries out COPY, ADD and WORKDIR on mounted folders, for an engine whose own file calls mean something
// slightly different. It copies with the library that BuildKit itself uses, so the results agree to the last mode bit.
package fileop

import (
	"fmt"
	"path"
)

// The helper's first argument. VerbApply reads a base64 pb.FileOp from standard input, and VerbMerge lays input 1
// over the target.
const (
	VerbApply = "apply"
	VerbMerge = "merge"
)

// Target is where the file system to change is mounted.
const Target = "/target"

// Input is where an operation's input is mounted.
func Input(index int) string { return path.Join("/inputs", fmt.Sprint(index)) }
