package phrase

import (
	"fmt"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// Update gives the figures of an update in a line.
func Update(u report.Update) string {
	text := fmt.Sprintf("%s since %s", units.Bytes(u.Bytes), u.Since)
	if u.Unchanged != nil && u.Bytes > 0 {
		text += fmt.Sprintf(", of which %s is unchanged content", units.Bytes(*u.Unchanged))
	}
	return text + fmt.Sprintf("; %s on Docker's classic store", units.Bytes(u.ChainBytes))
}

// UpdatePart gives the bytes of a line or a package in an update.
func UpdatePart(bytes int64, unchanged *int64) string {
	if unchanged == nil {
		return units.Bytes(bytes)
	}
	return fmt.Sprintf("%s, %s unchanged", units.Bytes(bytes), units.Bytes(*unchanged))
}

// Package gives "rich 13.9.4 (python)".
func Package(p report.UpdatePackage) string {
	return fmt.Sprintf("%s (%s)", strings.TrimSpace(p.Name+" "+p.Version), p.Ecosystem)
}

// Place gives the Dockerfile line of an origin or, if that is not known, its layer.
func Place(o report.Origin) string {
	if o.File == "" {
		return fmt.Sprint("layer ", o.Layer)
	}
	return problem.Place(o.File, o.Line)
}
