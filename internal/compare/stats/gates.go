package stats

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/app/exitcode"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// Gates are the limits on B's growth. Either may be nil.
type Gates struct{ size, time *limit }

type limit struct {
	text     string
	amount   float64
	relative bool
}

func (l *limit) exceeded(a, b float64) bool {
	if l.relative {
		return b-a > a*l.amount/100
	}
	return b-a > l.amount
}

func parseLimit(flag, text, example string, absolute func(string) (float64, error)) (*limit, error) {
	if text == "" {
		return nil, nil
	}
	l, err := &limit{text: text}, error(nil)
	if number, ok := strings.CutSuffix(text, "%"); ok {
		l.relative = true
		l.amount, err = strconv.ParseFloat(number, 64)
	} else if _, bare := strconv.ParseFloat(text, 64); bare == nil && text != "0" {
		err = errors.New("no unit")
	} else {
		l.amount, err = absolute(text)
	}
	if err != nil || l.amount < 0 || math.IsNaN(l.amount) || math.IsInf(l.amount, 0) {
		return nil, fmt.Errorf("--%s: %q is not a limit like 5%% or %s", flag, text, example)
	}
	return l, nil
}

const sizeGate, timeGate = "max-size-increase", "max-time-increase"

// ParseGates reads the limits. It refuses a time gate that so few runs could never fire.
func ParseGates(size, duration string, runs int) (g Gates, err error) {
	if g.size, err = parseLimit(sizeGate, size, "10MB", func(text string) (float64, error) {
		n, err := units.ParseBytes(text)
		return float64(n), err
	}); err != nil {
		return g, err
	}
	g.time, err = parseLimit(timeGate, duration, "30s", func(text string) (float64, error) {
		d, err := time.ParseDuration(text)
		return d.Seconds(), err
	})
	if g.time != nil && !enough(runs, runs) {
		return g, fmt.Errorf("%s cannot show a significant difference, so --%s could never fire; give --runs 4 or more", units.Count(runs, "run"), timeGate)
	}
	return g, err
}

// Judge applies the gates, and gives the comparison its verdict.
func Judge(c *report.Comparison, g Gates) {
	c.Passed = c.Error == nil && exitcode.ContractsOfB(c) == report.Pass
	for _, img := range c.Images {
		name := img.Name + " (" + img.Platform + ")"
		if download := img.Sizes[0]; g.size != nil {
			c.Gates = append(c.Gates, report.Gate{
				Name: sizeGate, Image: name, Limit: g.size.text, Passed: !g.size.exceeded(float64(download.A), float64(download.B)),
				Message: fmt.Sprintf("download %s → %s (%s)", units.Bytes(download.A), units.Bytes(download.B), phrase.Percent(download.Percent)),
			})
		}
		if total := img.Total; g.time != nil && c.Error == nil {
			c.Gates = append(c.Gates, report.Gate{
				Name: timeGate, Image: name, Limit: g.time.text, Passed: total.Verdict != report.More || !g.time.exceeded(total.A.Median, total.B.Median),
				Message: fmt.Sprintf("%s → %s, %s", units.Seconds(total.A.Median), units.Seconds(total.B.Median), phrase.Change(total)),
			})
		}
	}
	for _, gate := range c.Gates {
		c.Passed = c.Passed && gate.Passed
	}
}
