package stats

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/units"
)

// limit is how much a size or a time may grow.
type limit struct {
	text string // as the user wrote it
	// amount is a percentage if the limit is relative, and otherwise bytes or seconds.
	amount   float64
	relative bool
}

func (l *limit) exceeded(a, b float64) bool {
	if l.relative {
		return b-a > a*l.amount/100
	}
	return b-a > l.amount
}

// parseLimit reads a percentage, or an amount with its unit. An empty text sets no limit, and gives nil.
func parseLimit(flag, text, example string, parseAmount func(string) (float64, error)) (*limit, error) {
	if text == "" {
		return nil, nil
	}

	var amount float64
	var err error
	number, relative := strings.CutSuffix(text, "%")
	if relative {
		amount, err = strconv.ParseFloat(number, 64)
	} else {
		amount, err = parseAmount(text)
	}

	if err != nil || lacksUnit(text) || amount < 0 || math.IsNaN(amount) || math.IsInf(amount, 0) {
		return nil, fmt.Errorf("--%s: %q is not a limit like 5%% or %s", flag, text, example)
	}
	return &limit{text: text, amount: amount, relative: relative}, nil
}

// lacksUnit finds a bare number such as 5, which could be meant as a percentage or as an amount. Zero is the same in both.
func lacksUnit(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil && text != "0"
}

func parseBytes(text string) (float64, error) {
	n, err := units.ParseBytes(text)
	return float64(n), err
}

func parseSeconds(text string) (float64, error) {
	d, err := time.ParseDuration(text)
	return d.Seconds(), err
}
