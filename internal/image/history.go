package image

import (
	"regexp"
	"strings"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/secretscan"
)

// layerEntries gives each layer's place in the history. It gives nil unless the history accounts for each, since a guess
// could blame the wrong line.
func layerEntries(envelope *oci.Image) []int {
	var entries []int
	for i, h := range envelope.Config.History {
		if !h.EmptyLayer {
			entries = append(entries, i)
		}
	}

	if len(entries) != len(envelope.Manifest.Layers) {
		return nil
	}
	return entries
}

// buildArgs is how the history gives the build arguments that a RUN had, such as "|2 A=1 B=2 ".
var buildArgs = regexp.MustCompile(`^(?:RUN )?\|\d+ ((?s:.)*?) /bin/\w*sh `)

// instruction turns an entry of the history back into what its Dockerfile had, as nearly as it can, without secrets.
func instruction(createdBy string) string {
	text := strings.TrimSuffix(createdBy, " # buildkit")
	text = buildArgs.ReplaceAllString(text, "/bin/sh ")

	// Docker's classic builder records every instruction as a command, and marks those other than RUN with #(nop).
	if command, ok := strings.CutPrefix(strings.TrimPrefix(text, "RUN "), "/bin/sh -c "); ok {
		text = strings.TrimPrefix("RUN "+command, "RUN #(nop)")
	}

	oneLine := strings.Join(strings.Fields(text), " ")
	return secretscan.Redact(oneLine)
}

// Args gives the build arguments that the history records, each with its last value.
func Args(envelope *oci.Image) map[string]string {
	args := map[string]string{}
	for _, h := range envelope.Config.History {
		// The history drops quotation marks, so a word without "=" belongs to the value before it.
		current := ""
		for word := range strings.SplitSeq(argsText(h.CreatedBy), " ") {
			if name, value, ok := strings.Cut(word, "="); ok {
				args[name] = value
				current = name
			} else if current != "" {
				args[current] += " " + word
			}
		}
	}
	return args
}

// argsText gives the "A=1 B=2" of a RUN or an ARG in the history, and "" for any other entry.
func argsText(createdBy string) string {
	if match := buildArgs.FindStringSubmatch(createdBy); match != nil {
		return match[1]
	}

	text := strings.TrimLeft(strings.TrimPrefix(createdBy, "/bin/sh -c #(nop)"), " ")
	if declared, ok := strings.CutPrefix(text, "ARG "); ok {
		return declared
	}
	return ""
}
