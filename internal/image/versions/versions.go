// Package versions tells whether a package's version is in a range, by the ordering of the package's own ecosystem.
package versions

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	pep440 "github.com/aquasecurity/go-pep440-version"
	apk "github.com/knqyf263/go-apk-version"
	deb "github.com/knqyf263/go-deb-version"
)

// Range is one or more alternatives, each of which is some bounds that must all hold.
type Range struct {
	text         string
	alternatives [][]bound
}

type bound struct{ operator, version string }

// boundPattern captures the operator, which may be empty, and the version of the bound that a text starts with.
var boundPattern = regexp.MustCompile(`^[\s,]*(>=|<=|!=|==|=|<|>|)\s*([0-9][\w.:+~!-]*\*?)[\s,]*`)

// UnmarshalText reads "1.2.3", "1.2.*" or ">=1.2, <2 || >=3".
func (r *Range) UnmarshalText(text []byte) error {
	r.text = string(text)

	for alternative := range strings.SplitSeq(r.text, "||") {
		bounds, ok := parseBounds(alternative)
		if !ok {
			return fmt.Errorf(`%q is not a version or a range; write it like 1.2.3, 1.2.* or ">=1.2, <2"`, text)
		}
		r.alternatives = append(r.alternatives, bounds)
	}
	return nil
}

// parseBounds reads one or more bounds, such as ">=1.2, <2".
func parseBounds(text string) (bounds []bound, ok bool) {
	for text != "" {
		match := boundPattern.FindStringSubmatch(text)
		if match == nil {
			return nil, false
		}

		// A wildcard stands for many versions, so nothing is above or below it.
		b := bound{operator: match[1], version: match[2]}
		if strings.HasSuffix(b.version, "*") && strings.ContainsAny(b.operator, "<>") {
			return nil, false
		}

		bounds = append(bounds, b)
		text = text[len(match[0]):]
	}
	return bounds, len(bounds) > 0
}

func (r *Range) String() string { return r.text }

// Has reports whether the version is in the range. The error tells of each bound that it could not be compared with.
func (r *Range) Has(ecosystem, version string) (bool, error) {
	if version == "" {
		return false, errors.New("its record gives no version")
	}

	var errs []error
	for _, bounds := range r.alternatives {
		holds, err := allHold(bounds, ecosystem, version)
		errs = append(errs, err)
		if holds {
			return true, errors.Join(errs...)
		}
	}
	return false, errors.Join(errs...)
}

func allHold(bounds []bound, ecosystem, version string) (bool, error) {
	for _, b := range bounds {
		if holds, err := b.holds(ecosystem, version); !holds {
			return false, err
		}
	}
	return true, nil
}

var apkRelease = regexp.MustCompile(`-r\d+$`)

func (b bound) holds(ecosystem, version string) (bool, error) {
	version = b.withoutPackaging(ecosystem, version)

	if prefix, isWildcard := strings.CutSuffix(b.version, "*"); isWildcard {
		matches := strings.HasPrefix(version+".", prefix) // the dot lets 1.2.* match 1.2
		if b.operator == "!=" {
			return !matches, nil
		}
		return matches, nil
	}

	// The same text is the same version, even if the ecosystem's rules cannot read it.
	if version == b.version {
		return b.allows(0), nil
	}

	order, err := compare(ecosystem, version, b.version)
	if err != nil {
		return false, fmt.Errorf("%s cannot be compared with %s: %w", version, b.version, err)
	}
	return b.allows(order), nil
}

// allows takes a version's order against the bound's own: negative if it is lower, and positive if it is higher.
func (b bound) allows(order int) bool {
	switch b.operator {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "!=":
		return order != 0
	default:
		return order == 0
	}
}

// withoutPackaging cuts what a packager added to a version. People write the upstream version, so those parts count only
// when the bound has them too.
func (b bound) withoutPackaging(ecosystem, version string) string {
	boundLacks := func(separator string) bool { return !strings.Contains(b.version, separator) }

	switch ecosystem {
	case "dpkg": // as in 1:2.39.5-3
		if _, upstream, hasEpoch := strings.Cut(version, ":"); hasEpoch && boundLacks(":") {
			version = upstream
		}
		if revision := strings.LastIndex(version, "-"); revision >= 0 && boundLacks("-") {
			version = version[:revision]
		}
	case "apk": // as in 1.36.1-r5
		if boundLacks("-") {
			version = apkRelease.ReplaceAllString(version, "")
		}
	case "python": // as in 2.1.0+cpu
		if boundLacks("+") {
			version, _, _ = strings.Cut(version, "+")
		}
	}
	return version
}

func compare(ecosystem, a, b string) (int, error) {
	switch ecosystem {
	case "dpkg":
		return parseAndCompare(a, b, deb.NewVersion, func(x, y deb.Version) int { return x.Compare(y) })
	case "apk":
		return parseAndCompare(a, b, parseAPK, func(x, y apk.Version) int { return x.Compare(y) })
	case "python":
		return parseAndCompare(a, b, pep440.Parse, pep440.Version.Compare)
	}
	return parseAndCompare(a, b, semver.NewVersion, (*semver.Version).Compare)
}

// parseAPK adds a release, since the library puts a version that ends in .0 before its own release candidates.
func parseAPK(text string) (apk.Version, error) {
	if !apkRelease.MatchString(text) {
		text += "-r0"
	}
	return apk.NewVersion(text)
}

func parseAndCompare[V any](a, b string, parse func(string) (V, error), compare func(V, V) int) (int, error) {
	x, errA := parse(a)
	y, errB := parse(b)
	if err := errors.Join(errA, errB); err != nil {
		return 0, err
	}
	return compare(x, y), nil
}
