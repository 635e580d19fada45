package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/report"
)

// Values lists the names whose values differ. It hides any secret in them.
func Values(a, b map[string]string) []report.Change {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)

	changes := []report.Change{}
	for _, name := range slices.Compact(names) {
		if a[name] != b[name] {
			changes = append(changes, report.Change{Name: name, A: redact(name, a[name]), B: redact(name, b[name])})
		}
	}
	return changes
}

// redact hides the secrets in a value. That of a variable or a label may be known for one by its key alone.
func redact(name, text string) string {
	_, key, _ := strings.Cut(name, " ")
	if value, assigned := strings.CutPrefix(text, key+"="); assigned {
		return key + "=" + secretscan.RedactValue(key, value)
	}
	return secretscan.Redact(text)
}

// Config compares what two configs say about running their images.
func Config(a, b *oci.Image, opts Options) []report.Change {
	return Values(configValues(a, opts.Times), configValues(b, opts.Times))
}

func configValues(img *oci.Image, times bool) map[string]string {
	values := map[string]string{
		"platform": oci.FormatPlatform(img.Platform()),
		"author":   img.Config.Author,
	}
	if times && img.Config.Created != nil {
		values["created"] = img.Config.Created.UTC().Format(time.RFC3339)
	}

	// A variable or a label keeps its name in its value, so that an empty one differs from none.
	config := img.Config.Config
	for _, variable := range config.Env {
		name, _, _ := strings.Cut(variable, "=")
		values["env "+name] = variable
	}
	for name, value := range config.Labels {
		values["label "+name] = name + "=" + value
	}

	// Each of the other fields is compared as its JSON.
	config.Env = nil
	config.Labels = nil
	config.ArgsEscaped = false //nolint:staticcheck // builders still write it, and only Windows reads it

	var fields map[string]json.RawMessage
	data, _ := json.Marshal(config) // it was read from JSON
	_ = json.Unmarshal(data, &fields)
	for name, value := range fields {
		values[strings.ToLower(name)] = string(value)
	}
	return values
}

// layerValues pads its numbers, so that layer 10 sorts after layer 9.
func layerValues(img *oci.Image) map[string]string {
	values := map[string]string{}
	for i, id := range img.Config.RootFS.DiffIDs {
		values[fmt.Sprintf("layer %3d", i+1)] = id.String()
	}
	for i, h := range img.Config.History {
		values[fmt.Sprintf("history %3d", i+1)] = h.CreatedBy
	}
	return values
}
