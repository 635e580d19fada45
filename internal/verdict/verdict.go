// Package verdict turns a result into an exit code, so that both front doors judge alike.
package verdict

import (
	"slices"

	"github.com/layerproof/layerproof/report"
)

// The exit codes.
const (
	Holds  = 0
	Broken = 1 // a contract or a gate failed, or the images differ
	Unable = 2 // the job could not be done
)

// Exit gives the code for a document of package report.
func Exit(document any) int {
	holds := true
	switch d := document.(type) {
	case *report.Run:
		return map[report.Status]int{report.Pass: Holds, report.Fail: Broken, report.Error: Unable}[d.Status()]
	case *report.Comparison:
		unjudged := func(img report.ImageComparison) bool {
			return img.ContractB != nil && img.ContractB.Status == report.Error
		}
		if holds = d.Passed; d.Error != nil || slices.ContainsFunc(d.Images, unjudged) {
			return Unable
		}
	case *report.Diff:
		holds = d.Equal
	case *report.Pins:
		holds = d.Passed
	case *report.Repro:
		holds = d.Passed
	}
	if holds {
		return Holds
	}
	return Broken
}
