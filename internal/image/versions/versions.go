// Package versions tells whether a package's version is in a range, by the ordering of the package's own ecosystem.
package versions

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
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

var boundPattern = regexp.MustCompile(`^[\s,]*(>=|<=|!=|==|=|<|>|)\s*([0-9][\w.:+~!-]*\*?)[\s,]*`)

// UnmarshalText reads "1.2.3", "1.2.*" or ">=1.2, <2 || >=3".
func (r *Range) UnmarshalText(text []byte) error {
	r.text = string(text)
	for rest := range strings.SplitSeq(r.text, "||") {
		var bounds []bound
		for rest != "" || bounds == nil {
			m := boundPattern.FindStringSubmatch(rest)
			if m == nil || strings.HasSuffix(m[2], "*") && strings.ContainsAny(m[1], "<>") {
				return fmt.Errorf(`%q is not a version or a range; write it like 1.2.3, 1.2.* or ">=1.2, <2"`, text)
			}
			bounds, rest = append(bounds, bound{m[1], m[2]}), rest[len(m[0]):]
		}
		r.alternatives = append(r.alternatives, bounds)
	}
	return nil
}

func (r *Range) String() string { return r.text }

// Has reports whether the version is in the range.
func (r *Range) Has(ecosystem, version string) (bool, error) {
	if version == "" {
		return false, errors.New("its record gives no version")
	}

	var errs []error
	in := slices.ContainsFunc(r.alternatives, func(bounds []bound) bool {
		return !slices.ContainsFunc(bounds, func(b bound) bool {
			holds, err := b.holds(ecosystem, version)
			errs = append(errs, err)
			return !holds
		})
	})
	return in, errors.Join(errs...)
}

var apkRelease = regexp.MustCompile(`-r\d+$`)

func (b bound) holds(ecosystem, version string) (bool, error) {
	// People write the upstream version, so the packager's parts count only when the bound has them too.
	if _, upstream, ok := strings.Cut(version, ":"); ok && ecosystem == "dpkg" && !strings.Contains(b.version, ":") {
		version = upstream
	}
	if at := strings.LastIndex(version, "-"); at >= 0 && !strings.Contains(b.version, "-") && (ecosystem == "dpkg" || ecosystem == "apk" && apkRelease.MatchString(version)) {
		version = version[:at]
	}
	if ecosystem == "python" && !strings.Contains(b.version, "+") {
		version, _, _ = strings.Cut(version, "+") // as in 2.1.0+cpu
	}
	if prefix, ok := strings.CutSuffix(b.version, "*"); ok {
		return strings.HasPrefix(version+".", prefix) == (b.operator != "!="), nil
	}
	order, err := 0, error(nil)
	if version != b.version {
		order, err = compare(ecosystem, version, b.version)
	}
	switch {
	case err != nil:
		return false, fmt.Errorf("%s cannot be compared with %s: %w", version, b.version, err)
	case order == 0:
		return !slices.Contains([]string{"<", ">", "!="}, b.operator), nil
	case order < 0:
		return strings.ContainsAny(b.operator, "<!"), nil
	}
	return strings.ContainsAny(b.operator, ">!"), nil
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
