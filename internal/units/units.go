// Package units reads and writes byte counts and times as people do.
package units

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var sizePattern = regexp.MustCompile(`(?i)^(\d{1,30}(?:\.\d{1,30})?)\s*(|b|[kmgt]i?b)$`)

// ParseBytes reads "300MB", "1.5 GiB" or "4096". It refuses "300M", which some tools take as MB and some as MiB.
func ParseBytes(text string) (int64, error) {
	m := sizePattern.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 4096, 300MB or 1.5GiB", text)
	}
	n, _ := new(big.Rat).SetString(m[1])
	if unit := strings.ToLower(m[2]); len(unit) > 1 {
		base := int64(1000)
		if unit[1] == 'i' {
			base = 1024
		}
		for range strings.IndexByte("kmgt", unit[0]) + 1 {
			n.Mul(n, big.NewRat(base, 1))
		}
	} else if !n.IsInt() {
		return 0, fmt.Errorf("%q is not a whole number of bytes; give a unit, such as MB", text)
	}
	whole := new(big.Int).Quo(n.Num(), n.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("%q is too large a size", text)
	}
	return whole.Int64(), nil
}

// Bytes gives a count in decimal units, as registries and Docker do.
func Bytes(n int64) string {
	if n < 0 {
		return "-" + Bytes(-max(n, -math.MaxInt64))
	}
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	value, unit := float64(n)/1000, 0
	for ; value >= 999.95 && unit < 3; unit++ {
		value /= 1000
	}
	return fmt.Sprintf("%.1f %cB", value, "kMGT"[unit])
}

// Exact gives a count that can be compared with a limit close to it.
func Exact(n int64) string {
	if n < 1000 {
		return Bytes(n)
	}
	return fmt.Sprintf("%s (%d bytes)", Bytes(n), n)
}

// Seconds gives a time with the precision that it deserves.
func Seconds(s float64) string {
	if s < 10 && s > -10 {
		return fmt.Sprintf("%.2f s", s)
	}
	return fmt.Sprintf("%.1f s", s)
}

// Number gives "31,200".
func Number(n int) string {
	return message.NewPrinter(language.English).Sprint(n)
}

// Count gives "1 layer" or "31,200 paths".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(n) + " " + noun + "s"
}
