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

var bytesPerUnit = map[string]int64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// ParseBytes reads "300MB", "1.5 GiB" or "4096". It refuses "300M", which some tools take as MB and some as MiB.
func ParseBytes(text string) (int64, error) {
	match := sizePattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 4096, 300MB or 1.5GiB", text)
	}

	// A fraction is exact, where a float would make 4.1MB one byte short.
	size, _ := new(big.Rat).SetString(match[1]) // the pattern lets only numbers through
	unit := bytesPerUnit[strings.ToLower(match[2])]
	if unit == 1 && !size.IsInt() {
		return 0, fmt.Errorf("%q is not a whole number of bytes; give a unit, such as MB", text)
	}
	size.Mul(size, big.NewRat(unit, 1))

	whole := new(big.Int).Quo(size.Num(), size.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("%q is too large a size", text)
	}
	return whole.Int64(), nil
}

// Bytes gives a count in decimal units, as registries and Docker do.
func Bytes(n int64) string {
	if n < 0 {
		return "-" + Bytes(-max(n, -math.MaxInt64)) // the lowest int64 has no opposite
	}
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}

	value := float64(n) / 1000
	for _, unit := range []string{"kB", "MB", "GB"} {
		if value < 999.95 { // anything more would be rounded to 1000.0
			return fmt.Sprintf("%.1f %s", value, unit)
		}
		value /= 1000
	}
	return fmt.Sprintf("%.1f TB", value)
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
