package markdown

import (
	"strings"

	"github.com/layerproof/layerproof/internal/output/phrase"
)

// The most characters that are shown of a span of code, a line of details and an instruction.
const (
	spanLength       = 300
	lineLength       = 600
	instructionWidth = 72
)

// code shows untrusted text as it is. It is also inert in a CI log, where a report is often printed.
func code(text string) string {
	text = phrase.Shorten(phrase.Inert(phrase.Escape(text)), spanLength)
	if strings.TrimSpace(text) == "" {
		return "-"
	}

	// A reader takes one space off each end, which lets a span start or end with a backtick.
	if strings.Trim(text, "` ") != text {
		text = " " + text + " "
	}
	ticks := delimiter(text, 1)
	return ticks + text + ticks
}

// delimiter gives a run of backticks that is longer than any in the text.
func delimiter(text string, least int) string {
	run, longest := 0, 0
	for _, r := range text {
		if r == '`' {
			run++
			longest = max(longest, run)
		} else {
			run = 0
		}
	}
	return strings.Repeat("`", max(least, longest+1))
}

func paragraph(noun, text string) *block {
	return &block{title: text + "\n\n", titleNoun: noun}
}

// failure is a title over untrusted lines.
func failure(title string, lines []string) *block {
	b := paragraph("failure", title)
	for _, line := range lines {
		b.rows = append(b.rows, phrase.Shorten(phrase.Inert(phrase.Escape(line)), lineLength)+"\n")
	}

	fence := delimiter(strings.Join(b.rows, ""), 3)
	b.open = fence + "text\n"
	b.close = fence + "\n\n"
	b.rowNoun = "detail line"
	return b
}

func list(noun string, items []string) *block {
	b := &block{close: "\n", rowNoun: noun}
	for _, item := range items {
		b.rows = append(b.rows, "- "+item+"\n")
	}
	return b
}

// table starts a table, whose rows are called noun if they are cut. The alignment has an l or an r for each column.
func table(noun, alignment string, headings ...string) *block {
	rule := strings.NewReplacer("l", ":--|", "r", "--:|").Replace(alignment)
	return &block{open: row(headings) + "|" + rule + "\n", close: "\n", rowNoun: noun}
}

func (b *block) addRow(cells ...string) { b.rows = append(b.rows, row(cells)) }

// row escapes pipes inside code too, since a table is split into cells before any span is read.
func row(cells []string) string {
	var out strings.Builder
	for _, cell := range cells {
		out.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	return out.String() + "|\n"
}

// fold hides a block's rows until they are asked for. The summary is HTML, so it must be our own text.
func (p *page) fold(b *block, summary string) *block {
	tag := "<details>"
	if p.verbose {
		tag = "<details open>"
	}

	b.open = tag + "<summary>" + summary + "</summary>\n\n" + b.open
	b.close += "</details>\n\n"
	return b
}

func (p *page) instruction(text string) string { return code(p.cuts.Of(text)) }
