package scaffold

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/project"
)

// writer writes a draft, and keeps count of its lines.
type writer struct {
	file  string
	lines []string
	draft Draft
}

func (w *writer) line(format string, args ...any) {
	w.lines = append(w.lines, fmt.Sprintf(format, args...))
}

// comment writes a text on one line, whatever it holds.
func (w *writer) comment(text string) { w.line("# %s", oneLine(text)) }

// decision stands above the entry that it concerns.
func (w *writer) decision(text string) {
	w.line("  # DECIDE: %s", oneLine(text))
	w.draft.Decisions = append(w.draft.Decisions, problem.At(w.file, len(w.lines), "%s", oneLine(text))...)
}

func oneLine(text string) string { return phrase.Escape(strings.Join(strings.Fields(text), " ")) }

// section starts a top-level key. One whose entries are all comments is a comment too, since it would have no value.
func (w *writer) section(key string, hasEntries bool) {
	if hasEntries {
		w.line("%s:", key)
	} else {
		w.line("# %s:", key)
	}
}

func (d *drafter) write() *Draft {
	w := &writer{file: filepath.Base(d.opts.File)}
	w.line("version: %d", project.Version)
	w.line("name: %s", scalar(d.opts.Name))

	d.writeImports(w)
	d.writeImages(w)
	d.writeLinks(w)
	for _, note := range d.tree.passedOver {
		w.comment(note)
	}

	w.draft.Text = []byte(strings.Join(w.lines, "\n") + "\n")
	return &w.draft
}

func (d *drafter) writeImports(w *writer) {
	if len(d.imports) == 0 {
		return
	}
	if only := d.imports[0]; len(d.imports) == 1 && only.failure == "" {
		w.line("import: %s", only.entry())
		return
	}

	w.section("import", slices.ContainsFunc(d.imports, func(entry *draftImport) bool { return len(entry.images) > 0 }))
	for _, entry := range d.imports {
		switch {
		case entry.failure == "":
			w.line("  - %s", entry.entry())
		case len(entry.images) > 0:
			w.decision("only the builds in `targets` could be imported, because of " + entry.failure)
			w.line("  - %s", entry.entry())
		default:
			w.decision("the Dockerfiles are listed below in place of this import, because of " + entry.failure)
			w.line("  # - %s", entry.entry())
		}
	}
}

func (d *drafter) writeImages(w *writer) {
	w.line("images:")
	for _, img := range d.images {
		spec := img.spec
		contract, isNamed := d.contractOf(spec)
		if isNamed && contract == d.opts.Contract {
			w.draft.UsesContract = true
		}

		for _, text := range img.decisions {
			w.decision(text)
		}
		if spec.IsImported() && !isNamed {
			w.line("  %s: {} # {contract: %s}", scalar(spec.Name), scalar(contract))
			continue
		}

		w.line("  %s:", scalar(spec.Name))
		if !spec.IsImported() {
			w.line("    dockerfile: %s", scalar(spec.Dockerfile.Value))
		}
		if !spec.IsImported() && spec.Context.Value != "." {
			w.line("    context: %s", scalar(spec.Context.Value))
		}
		if isNamed {
			w.line("    contract: %s", scalar(contract))
		} else {
			w.line("    # contract: %s", scalar(contract))
		}
	}
}

// contractOf gives an image's contract. If there is none, it reports false and gives the usual place for one.
func (d *drafter) contractOf(spec *project.Image) (string, bool) {
	beside := path.Join(path.Dir(spec.Dockerfile.Value), "contract.yaml")
	switch {
	case exists(d.abs(beside)):
		return beside, true
	case d.opts.Contract != "":
		return d.opts.Contract, true
	}
	return beside, false
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func (d *drafter) writeLinks(w *writer) {
	if len(d.links) == 0 {
		return
	}

	hasSure := slices.ContainsFunc(d.links, func(l link) bool { return l.doubt == "" })
	if hasSure {
		w.comment("These references look like images of this project, so they are built here and not pulled.")
	}

	w.section("replace", hasSure)
	for _, l := range d.links {
		if l.doubt == "" {
			w.line("  %s: %s", scalar(l.ref), scalar(l.image.spec.Name))
			continue
		}
		w.decision(l.doubt)
		w.line("  # %s: %s", scalar(l.ref), scalar(l.image.spec.Name))
	}
}
