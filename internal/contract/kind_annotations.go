package contract

import (
	"cmp"
	"errors"
	"maps"
	"slices"
)

// annotationsCheck is about the annotations of the image's index or manifest.
type annotationsCheck struct {
	common
	Want map[string]setting `yaml:"annotations,required" doc:"Each annotation's value, null for unset, or rules such as {contains: x}."`
	Of   string             `yaml:"of" enum:"index manifest" doc:"Whose annotations. The default is the index if the image has one, and otherwise its manifest."`
}

func (a *annotationsCheck) subject() string { return list(slices.Sorted(maps.Keys(a.Want))) }

func (a *annotationsCheck) Validate() error {
	return cmp.Or(needs("annotations", len(a.Want)), checkUnsetNames("annotations", a.Want))
}

func (a *annotationsCheck) evaluate(e *evaluation) error {
	if a.Of != "manifest" {
		listing, err := e.listing()
		if err != nil {
			return err
		}
		if listing.HasIndex {
			e.testSettings("index annotation", a.Want, listing.Annotations)
			return nil
		}
	}

	if a.Of == "index" {
		return errors.New("the image is one manifest, with no index; write `of: manifest`, or check the image that has all platforms")
	}
	e.testSettings("manifest annotation", a.Want, e.Image.OCI().Manifest.Annotations)
	return nil
}
