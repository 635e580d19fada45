package output

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/layerproof/layerproof/internal/output/annotations"
	"github.com/layerproof/layerproof/internal/output/markdown"
	"github.com/layerproof/layerproof/report"
)

// Stored renders the JSON of a run or a comparison again. The name is the file's, for errors.
//
// It has two more formats, for CI. "summary" is Markdown with a job summary's larger limit. "github" is a run's
// annotations, whose files are beneath the prefix.
func Stored(w io.Writer, name string, data []byte, format, prefix string) error {
	document, ok := decode(data)
	if !ok {
		return fmt.Errorf("%s is not a report of version %d; give the report.json or compare.json of an output folder", name, report.Version)
	}

	if run, ok := document.(*report.Run); ok && format == "github" {
		return annotations.Write(w, run, prefix)
	}
	if format == "summary" {
		return markdown.Write(w, document, markdown.SummaryLimit)
	}
	return Write(w, format, document)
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
