package output

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/layerproof/layerproof/internal/output/annotations"
	"github.com/layerproof/layerproof/internal/output/markdown"
	"github.com/layerproof/layerproof/report"
)

// Stored is Options.Stored with the default options.
func Stored(w io.Writer, name string, data []byte, format, prefix string) error {
	return Options{}.Stored(w, name, data, format, prefix)
}

// Stored renders the JSON of a run or a comparison again. The name is the file's, for errors.
//
// It has two more formats, for CI. "summary" is Markdown with a job summary's larger limit. "github" is a run's
// annotations, whose files are beneath the prefix.
func (o Options) Stored(w io.Writer, name string, data []byte, format, prefix string) error {
	document, ok := decode(data)
	if !ok {
		return fmt.Errorf("%s is not a report of version %d; give the report.json or compare.json of an output folder", name, report.Version)
	}
	if c, ok := document.(*report.Comparison); ok {
		if err := checkSteps(c); err != nil {
			return fmt.Errorf("%s is damaged: %w; run `layerproof compare` again", name, err)
		}
	}

	if run, ok := document.(*report.Run); ok && format == "github" {
		return annotations.Write(w, run, prefix)
	}
	if format == "summary" && o.Verbose {
		return markdown.WriteVerbose(w, document, markdown.SummaryLimit)
	}
	if format == "summary" {
		return markdown.Write(w, document, markdown.SummaryLimit)
	}
	return o.Write(w, format, document)
}

func checkSteps(c *report.Comparison) error {
	for _, img := range c.Images {
		for i, s := range img.Steps {
			if s.A == nil && s.B == nil {
				return fmt.Errorf("step %d of %s is on neither side", i+1, img.Name)
			}
		}
	}
	return nil
}

// decode reads a run or a comparison. The JSON does not name its kind, so a key that only one of them has decides.
func decode(data []byte) (document any, ok bool) {
	var keys struct {
		Version             int
		Started, Conditions json.RawMessage
	}
	if err := json.Unmarshal(data, &keys); err != nil || keys.Version != report.Version {
		return nil, false
	}

	switch {
	case keys.Conditions != nil:
		document = &report.Comparison{}
	case keys.Started != nil:
		document = &report.Run{}
	default:
		return nil, false
	}
	return document, json.Unmarshal(data, document) == nil
}
