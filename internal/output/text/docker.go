package text

import (
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

func (p *printer) from(from report.From) {
	if place := phrase.From(from); place != "" {
		p.line("  read %s", place)
	}
}

func (p *printer) loaded(all []report.Loaded) {
	for _, l := range all {
		p.line("loaded %s into Docker for %s, sending %s of layers", strings.Join(l.Tags, ", "), strings.Join(l.Platforms, ", "), units.Bytes(l.Sent))
	}
}

func (p *printer) doctor(d *report.Doctor) {
	topic := ""
	for _, fact := range d.Facts {
		if fact.Topic != topic {
			topic = fact.Topic
			p.line("%s", topic)
		}

		p.line("  %s", fact.Found)
		for _, line := range phrase.Lines(fact.Advice) {
			p.line("    → %s", line)
		}
	}

	p.line("")
	if d.Ready {
		p.line("PASS `layerproof run` can start")
	} else {
		p.line("FAIL `layerproof run` cannot start")
	}
}
