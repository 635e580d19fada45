// Package json renders any result as JSON.
package json

import (
	"encoding/json"
	"io"
)

// Write indents the document, and leaves && and < as they were written.
func Write(w io.Writer, document any) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(document)
}
