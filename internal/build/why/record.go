package why

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/plan"
)

// recordFormat changes whenever a hash is made in another way. A record of another format is not compared with.
const recordFormat = 1

// Record is what a later run needs to know of a build. It has names and hashes, and no value or content.
type Record struct {
	Format int          `json:"format"`
	Steps  []stepRecord `json:"steps,omitempty"`
	// Lists has the steps' lists of values and of files, by their hashes, since many steps have the same.
	Lists map[string][]string `json:"lists,omitempty"`
	// Ignored are the patterns of the build context's ignore file.
	Ignored []string `json:"ignored,omitempty"`

	// Key stands for all that the image was made from, and Layers for what came of that.
	Key    string `json:"key,omitempty"`
	Layers string `json:"layers,omitempty"`
}

// stepRecord is a step, or an image that steps use.
type stepRecord struct {
	Stage string `json:"stage,omitempty"`
	// Title is the instruction as reports show it. Base is set for an image, and is its reference.
	Title string `json:"title"`
	Base  string `json:"base,omitempty"`
	// Parent and Sources are positions in the record. The parent is -1 for scratch.
	Parent  int   `json:"parent"`
	Sources []int `json:"sources,omitempty"`

	// Key changes whenever the engine's cache key may. It is a hash of the rest, and of the keys of what the step needs.
	Key       string `json:"key"`
	Written   string `json:"written"`
	Operation string `json:"operation,omitempty"`
	Values    string `json:"values,omitempty"`
	Files     string `json:"files,omitempty"`

	Finished bool `json:"finished,omitempty"`
	// Seconds and Bytes are from when the step last ran.
	Seconds float64 `json:"seconds,omitempty"`
	Bytes   int64   `json:"bytes,omitempty"`
}

const (
	hashLength  = 16
	titleLength = 60
)

// Record gives what is kept of a build that has been explained. The layers are nil if it made no image.
func (b *Build) Record(layers []digest.Digest) *Record {
	record := b.record
	if layers != nil {
		record.Layers = layersHash(layers)
	}
	return &record
}

// Pulled gives the record of an image that was pulled in place of a build. It has no steps.
func Pulled(fingerprint string, layers []digest.Digest) *Record {
	return &Record{Format: recordFormat, Key: hash(fingerprint), Layers: layersHash(layers)}
}

// makeRecord hashes the ingredients. An image's key is that of its layers, which is all that an engine gets of it.
func (b *Build) makeRecord(baseKey func(*step) string) {
	b.record = Record{Format: recordFormat, Steps: make([]stepRecord, len(b.steps)), Lists: map[string][]string{}}
	if b.plan.Context != nil {
		b.record.Ignored = b.plan.Context.Excludes
	}

	valueLines := map[plan.Value]string{}
	for i, s := range b.steps {
		s.now = &b.record.Steps[i]
		if s.Base != nil {
			*s.now = stepRecord{Title: "FROM " + s.Base.Ref, Base: s.Base.Ref, Parent: -1, Key: baseKey(s), Written: hash(s.Base.Ref)}
			continue
		}

		*s.now = stepRecord{
			Stage:     s.Step.Stage,
			Title:     phrase.Shorten(s.Step.Instruction, titleLength),
			Parent:    s.Parent,
			Sources:   s.Sources,
			Written:   s.Written[:hashLength],
			Operation: s.Operation[:hashLength],
			Values:    b.record.addList(listValues(s.Values, valueLines)),
			Files:     b.record.addList(listFiles(s.Files)),
		}
		s.now.Key = s.key()
	}

	if top := b.top(); top != nil {
		b.record.Key = hash(top.now.Key, b.opts.Sealing)
	}
}

// key leaves out the Dockerfile's values, which count only by what they do to the operation.
func (s *step) key() string {
	parts := []string{s.now.Operation, s.now.Files}
	for _, value := range s.Values {
		if value.Kind == plan.Setting {
			parts = append(parts, value.Name, value.Text)
		}
	}
	for _, in := range s.inputs() {
		parts = append(parts, in.now.Key)
	}
	return hash(parts...)
}

func (r *Record) addList(lines []string) string {
	if len(lines) == 0 {
		return ""
	}

	id := hash(lines...)
	r.Lists[id] = lines
	return id
}

// entry is a line of a list: "KIND HASH NAME" for a value, and "MODE HASH NAME" for a file.
type entry struct{ kind, hash string }

// list gives a list's entries by name.
func (r *Record) list(id string) map[string]entry {
	entries := make(map[string]entry, len(r.Lists[id]))
	for _, line := range r.Lists[id] {
		kind, rest, _ := strings.Cut(line, " ")
		sum, name, _ := strings.Cut(rest, " ")
		entries[name] = entry{kind: kind, hash: sum}
	}
	return entries
}

// listValues keeps the lines that it makes in known, since each RUN has most of the values of the one before.
func listValues(values []plan.Value, known map[plan.Value]string) []string {
	lines := make([]string, len(values))
	for i, value := range values {
		if known[value] == "" {
			name := value.Name
			if value.Kind == plan.Instruction || value.Kind == plan.Setting {
				name += "=" // no variable can have such a name, and one may well be called USER
			}
			known[value] = string(value.Kind) + " " + hash(value.Name, value.Text) + " " + name
		}
		lines[i] = known[value]
	}
	return lines
}

// folderContent stands in place of a folder's hash.
const folderContent = "-"

func listFiles(files []plan.File) []string {
	lines := make([]string, len(files))
	for i, file := range files {
		mode := strconv.FormatUint(uint64(file.Mode&^fs.ModeType), 8)
		if file.Attributes != "" {
			mode += "+" + hash(file.Attributes)
		}

		content, isDigest := strings.CutPrefix(file.Content, "sha256:")
		switch {
		case file.Mode.IsDir():
			content = folderContent
		case file.Mode.IsRegular() && isDigest:
			content = content[:hashLength]
		default:
			content = hash(file.Mode.Type().String(), file.Content)
		}

		// JSON would change a name that is not UTF-8, and it would then differ from itself.
		lines[i] = mode + " " + content + " " + strings.ToValidUTF8(file.Name, "\ufffd")
	}
	return lines
}

func layersHash(diffIDs []digest.Digest) string {
	parts := make([]string, len(diffIDs))
	for i, id := range diffIDs {
		parts[i] = id.String()
	}
	return hash(parts...)
}

func hash(parts ...string) string {
	sum := sha256.New()
	_, _ = io.WriteString(sum, strings.Join(parts, "\x00")) // a hash takes everything
	return hex.EncodeToString(sum.Sum(nil))[:hashLength]
}

// isSound reports whether a record that was read from a file can be compared with.
func (r *Record) isSound() bool {
	for i, s := range r.Steps {
		if s.Parent < -1 || s.Parent >= i {
			return false
		}
		for _, source := range s.Sources {
			if source < 0 || source >= i {
				return false
			}
		}
	}
	return r.Format == recordFormat
}
