package contract

import (
	"errors"
	"slices"

	"github.com/layerproof/layerproof/internal/image/oci"
)

// PlatformsKind is the kind of the check that is about all of an image's platforms together.
const PlatformsKind = "platforms"

// platformsCheck is about the list of platforms that the image is one of.
type platformsCheck struct {
	common
	Want oneOf[[]platform] `yaml:"platforms,required" doc:"The exact platforms of the image as a whole. Attestations do not count."`
}

func (c *platformsCheck) subject() string { return convert(c.Want, list).String() }

func (c *platformsCheck) Validate() error {
	if slices.ContainsFunc(c.Want, func(listed []platform) bool { return len(listed) == 0 }) {
		return errors.New("platforms lists nothing, and every image has one; add to it")
	}
	return nil
}

func (c *platformsCheck) evaluate(e *evaluation) error {
	listing, err := e.listing()
	if err != nil {
		return err
	}

	// A platform that is listed twice stays so, since clients would differ in which image they take.
	names := convert(listing.Platforms, oci.FormatPlatform)
	have := "[" + list(slices.Sorted(slices.Values(names))) + "]"

	switch {
	case listing.Planned:
		e.saw("the project file lists %s, of which this run builds a part", have)
	case listing.HasIndex:
		e.saw("the index lists %s", have)
	default:
		e.saw("one manifest, for %s", list(names))
	}

	if want := convert(c.Want, set); !is(want, have) {
		e.miss("", "the platforms "+want.String(), have)
	}
	return nil
}

func (e *evaluation) listing() (oci.Listing, error) {
	if e.subject.Listing == nil {
		return oci.Listing{}, errors.New("the image was given without its index, so its other platforms and the index's annotations are not known; " +
			"use `layerproof check`, or for the image's own annotations write `of: manifest`")
	}
	return e.subject.Listing(e.ctx)
}
