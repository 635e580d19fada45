// Package html renders a result as one page that needs no other file and no network.
//
// The page's policy admits only its own style sheet and script, by their hashes. That rules out style attributes,
// so every bar is a small SVG.
package html

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets/page.css
	pageStyle string
	//go:embed assets/charts.css
	chartStyle string
	//go:embed assets/treemap.js
	treemapScript string
)

// page is what every template starts from.
type page struct {
	Title  string
	Policy string // the Content-Security-Policy
	Style  template.CSS
	Script template.JS
	Body   any
}

// Write renders a *report.Run, a *report.Comparison or a *report.Size.
func Write(w io.Writer, document any) error { return write(w, document, false) }

// WriteVerbose is Write with everything unfolded when the page opens.
func WriteVerbose(w io.Writer, document any) error { return write(w, document, true) }

func write(w io.Writer, document any, verbose bool) error {
	own := documentFunctions(document, verbose)

	switch d := document.(type) {
	case *report.Run:
		return execute(w, "run", own, newPage(phrase.Verdict(d), newRun(d, verbose)))
	case *report.Comparison:
		return execute(w, "comparison", own, newPage(phrase.Comparison(d), d))
	case *report.Size:
		return execute(w, "size", own, newPage("Size of "+d.Image, d))
	default:
		return fmt.Errorf("%T has no HTML form", document)
	}
}

// execute renders the named template. It writes the whole page or nothing.
func execute(w io.Writer, name string, own template.FuncMap, p page) error {
	all, err := template.New("").Funcs(functions).Funcs(own).ParseFS(templateFiles, "templates/*.html")
	if err != nil {
		return fmt.Errorf("reading the HTML templates: %w", err)
	}

	var out bytes.Buffer
	if err := all.ExecuteTemplate(&out, name, p); err != nil {
		return fmt.Errorf("rendering HTML: %w", err)
	}
	_, err = out.WriteTo(w)
	return err
}

func newPage(title string, body any) page {
	// A browser drops carriage returns before it hashes, and a checkout may have added them.
	style := strings.ReplaceAll(pageStyle+chartStyle, "\r", "")
	script := strings.ReplaceAll(treemapScript, "\r", "")

	policy := []string{
		"default-src 'none'",
		"style-src " + hashSource(style),
		"script-src " + hashSource(script),
		"base-uri 'none'",
		"form-action 'none'",
		"require-trusted-types-for 'script'",
	}

	return page{
		Title:  title,
		Policy: strings.Join(policy, "; "),
		Style:  template.CSS(style),
		Script: template.JS(script),
		Body:   body,
	}
}

// hashSource is how a policy names the one inline text that it admits.
func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
