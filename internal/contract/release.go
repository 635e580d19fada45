package contract

import (
	"errors"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/report"
)

// NoRelease is the reason why users are known to have no release of an image yet. As a subject's ReleaseErr it has a
// limit on the update skipped. Any other error leaves that limit without a verdict.
type NoRelease string

func (reason NoRelease) Error() string { return string(reason) }

// IsNoRelease reports whether an error is a NoRelease.
func IsNoRelease(err error) bool {
	_, is := errors.AsType[NoRelease](err)
	return is
}

// LimitsUpdate reports whether evaluating the contract on a platform needs the release that users have.
func (c *Contract) LimitsUpdate(here ocispec.Platform) bool {
	return slices.ContainsFunc(c.checks, func(c *check) bool { return c.appliesTo(here) && c.limitsUpdate() })
}

func (c *check) limitsUpdate() bool {
	budget, ok := c.kind.(*budgetCheck)
	return ok && budget.Most.Update != nil
}

// limitsOnlyUpdate reports whether nothing is left of a check once that limit is skipped.
func (c *check) limitsOnlyUpdate() bool {
	budget, ok := c.kind.(*budgetCheck)
	return ok && budget.Most == budgetLimits{Update: budget.Most.Update}
}

// SkippedLimits lists the limits on the update that Evaluate leaves out, which it does for a first release.
func (c *Contract) SkippedLimits(subject Subject) []report.Skipped {
	if !IsNoRelease(subject.ReleaseErr) {
		return nil
	}

	var skipped []report.Skipped
	for _, check := range c.checks {
		if check.appliesTo(subject.Image.OCI().Platform()) && check.limitsUpdate() {
			skipped = append(skipped, report.Skipped{
				Name: check.title() + ": update", Kind: check.kindName, File: check.file, Line: check.line,
				Reason: subject.ReleaseErr.Error(),
			})
		}
	}
	return skipped
}
