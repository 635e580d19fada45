package html

import (
	"fmt"
	"html/template"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// functions are what the templates may call. html/template stops markup, but lets through control characters and
// those that reorder text, so whatever comes from a project or an image also goes through text or lines.
var functions = template.FuncMap{
	"text":    phrase.Escape,
	"lines":   func(text string) string { return strings.Join(phrase.Lines(text), "\n") },
	"shorten": func(length int, text string) string { return phrase.Shorten(text, length) },
	"place":   problem.Place,

	"bytes":        units.Bytes,
	"seconds":      units.Seconds,
	"count":        units.Count,
	"maybeBytes":   phrase.Bytes,
	"maybeSeconds": phrase.Seconds,
	"difference":   func(a, b int64) string { return phrase.Growth(b - a) },
	"share":        share,
	"byteShare":    position[int64],
	"timeShare":    position[float64],
	"duration":     duration,
	"stepTime":     phrase.StepTime,
	"slowedNote":   func() string { return strings.ReplaceAll(phrase.SlowedNote, "`", "") },

	"base":        phrase.Base,
	"blame":       phrase.Blame,
	"contract":    phrase.Contract,
	"finding":     phrase.Finding,
	"from":        phrase.From,
	"join":        strings.Join,
	"method":      phrase.Method,
	"origin":      phrase.Origin,
	"originPlace": phrase.Place,
	"package":     phrase.Package,
	"routine":     phrase.IsRoutine,
	"update":      phrase.Update,
	"percent":     phrase.Percent,
	"side":        phrase.Side,
	"stepBytes":   phrase.StepBytes,
	"value":       phrase.Value,

	"verdict":      newVerdict,
	"layerBars":    layerBars,
	"updateBar":    newUpdateBar,
	"treemap":      treemap,
	"measure":      newMeasure,
	"comparedStep": newComparedStep,
	"sizeBars":     sizeBars,
	"brokenChecks": brokenChecks,
	"firedGates":   firedGates,
}

// instructionWidth is how many characters of an instruction fit beside a chart. Its tooltip has more.
const instructionWidth = 60

// documentFunctions are the functions whose results depend on the whole document.
func documentFunctions(document any, verbose bool) template.FuncMap {
	return template.FuncMap{
		"cut":     phrase.NewCuts(phrase.Instructions(document), instructionWidth).Of,
		"verbose": func() bool { return verbose },
	}
}

func share(part, whole int64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

// position gives an SVG length along an axis that ends at whole.
func position[T int64 | float64](part, whole T) string {
	if whole <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.2f%%", 100*min(1, max(0, float64(part)/float64(whole))))
}

// verdict is the line that every format shares, with its first word set apart.
type verdict struct{ Class, Word, Rest string }

func newVerdict(line string) verdict {
	word, rest, _ := strings.Cut(line, " ")
	return verdict{Class: strings.ToLower(word), Word: word, Rest: rest}
}

// failure is a check that did not pass, and whose it is.
type failure struct {
	report.Check
	Subject string
	Anchor  string
}

func failures(subject, anchor string, checks []report.Check) []failure {
	var all []failure
	for _, c := range checks {
		if c.Status != report.Pass {
			all = append(all, failure{Check: c, Subject: subject, Anchor: anchor})
		}
	}
	return all
}

func imageAnchor(index int) string { return fmt.Sprint("image-", index) }
