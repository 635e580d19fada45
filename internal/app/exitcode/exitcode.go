// Package exitcode turns a result into an exit code, so that the command line and the Dagger module judge alike.
package exitcode

import (
	"github.com/layerproof/layerproof/internal/compare/stats"
	"github.com/layerproof/layerproof/report"
)

// The exit codes.
const (
	Holds  = 0
	Broken = 1 // a contract or a gate failed, or the images differ
	Unable = 2 // the job could not be done
)

// Exit gives the code for a document of package report. One that has no verdict, such as a plan, gives Holds.
func Exit(document any) int {
	switch d := document.(type) {
	case *report.Run:
		return ofStatus(d.Status())
	case *report.Comparison:
		if d.Error != nil || stats.ContractsOfB(d) == report.Error {
			return Unable
		}
		return holdsIf(d.Passed)
	case *report.Diff:
		return holdsIf(d.Equal)
	case *report.Doctor:
		return holdsIf(d.Ready)
	case *report.Pins:
		return holdsIf(d.Passed)
	case *report.Repro:
		return holdsIf(d.Passed)
	}
	return Holds
}

// ofStatus gives Holds only for a pass, so that an image that never got a verdict cannot slip through.
func ofStatus(status report.Status) int {
	switch status {
	case report.Pass:
		return Holds
	case report.Fail:
		return Broken
	default:
		return Unable
	}
}

func holdsIf(passed bool) int {
	if passed {
		return Holds
	}
	return Broken
}
