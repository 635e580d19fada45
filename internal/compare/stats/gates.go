package stats

import (
	"fmt"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// A gate is named after its flag.
const (
	sizeGate = "max-size-increase"
	timeGate = "max-time-increase"
)

// Gates are the limits on B's growth. Either may be nil.
type Gates struct{ size, time *limit }

// ParseGates reads the limits. It refuses a time gate that so few runs could never fire.
func ParseGates(size, duration string, runs int) (Gates, error) {
	sizeLimit, err := parseLimit(sizeGate, size, "10MB", parseBytes)
	if err != nil {
		return Gates{}, err
	}
	timeLimit, err := parseLimit(timeGate, duration, "30s", parseSeconds)
	if err != nil {
		return Gates{}, err
	}

	if timeLimit != nil && !canBeSignificant(runs, runs) {
		return Gates{}, fmt.Errorf("%s cannot show a significant difference, so --%s could never fire; give --runs 4 or more", units.Count(runs, "run"), timeGate)
	}
	return Gates{size: sizeLimit, time: timeLimit}, nil
}

// Judge applies the gates, and gives the comparison its verdict.
func Judge(c *report.Comparison, g Gates) {
	for _, img := range c.Images {
		if g.size != nil {
			c.Gates = append(c.Gates, judgeSize(img, g.size))
		}

		// A comparison that ended early has too few samples to hold a time against.
		if g.time != nil && c.Error == nil {
			c.Gates = append(c.Gates, judgeTime(img, g.time))
		}
	}

	c.Passed = c.Error == nil && ContractsOfB(c) == report.Pass
	for _, gate := range c.Gates {
		if !gate.Passed {
			c.Passed = false
		}
	}
}

func judgeSize(img report.ImageComparison, l *limit) report.Gate {
	download := img.Sizes[0] // see sizeChanges
	return report.Gate{
		Name:    sizeGate,
		Image:   imageName(img),
		Limit:   l.text,
		Passed:  !l.exceeded(float64(download.A), float64(download.B)),
		Message: fmt.Sprintf("download %s → %s (%s)", units.Bytes(download.A), units.Bytes(download.B), phrase.Percent(download.Percent)),
	}
}

// judgeTime fires only if B is significantly slower, and also by more than the limit.
func judgeTime(img report.ImageComparison, l *limit) report.Gate {
	total := img.Total
	fired := total.Verdict == report.More && l.exceeded(total.A.Median, total.B.Median)
	return report.Gate{
		Name:    timeGate,
		Image:   imageName(img),
		Limit:   l.text,
		Passed:  !fired,
		Message: fmt.Sprintf("%s → %s, %s", units.Seconds(total.A.Median), units.Seconds(total.B.Median), phrase.Change(total)),
	}
}

func imageName(img report.ImageComparison) string { return img.Name + " (" + img.Platform + ")" }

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
