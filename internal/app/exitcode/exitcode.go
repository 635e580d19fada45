// Package exitcode turns a result into an exit code, so that both front doors judge alike.
package exitcode

import (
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
		if d.Error != nil || ContractsOfB(d) == report.Error {
			return Unable
		}
		holds = d.Passed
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

// ContractsOfB gives the worst verdict on any image of B, whether or not A has that image too.
func ContractsOfB(c *report.Comparison) report.Status {
	var contracts []*report.ContractResult
	for _, img := range c.Images {
		contracts = append(contracts, img.ContractB)
	}
	for _, img := range c.Added {
		contracts = append(contracts, img.Contract)
	}

	worst := report.Pass
	for _, contract := range contracts {
		if contract == nil {
			continue
		}
		if contract.Status == report.Error {
			return report.Error
		}
		if contract.Status != report.Pass {
			worst = report.Fail
		}
	}
	return worst
}
