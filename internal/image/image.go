// Package image is the one read-only model of an image, behind sizes, checks and diffs: its envelope, and the index of
// every layer.
package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/report"
)

// Image is an indexed image.
type Image struct {
	name    string
	oci     *oci.Image
	layers  [][]index.Entry
	origins []report.Origin
	tree    *index.Tree
	usage   func() usage
}

// New stacks the indexes of an image's layers.
func New(name string, envelope *oci.Image, layers [][]index.Entry) (*Image, error) {
	img := &Image{name: name, oci: envelope, layers: layers, tree: index.NewTree(), origins: historyOrigins(envelope)}
	for i, entries := range layers {
		if err := img.tree.Apply(entries); err != nil {
			return nil, fmt.Errorf("layer %d (%s): %w", i+1, envelope.Manifest.Layers[i].Digest, err)
		}
	}
	img.usage = sync.OnceValue(img.measure)
	return img, nil
}

// Scan reads each distinct layer once, verifying it as it goes.
func Scan(ctx context.Context, name string, envelope *oci.Image, opts index.Options) (*Image, error) {
	layers := make([][]index.Entry, len(envelope.Manifest.Layers))
	opts.Tally = &index.Tally{}
	first := map[[2]digest.Digest]int{}
	key := func(i int) [2]digest.Digest {
		return [2]digest.Digest{envelope.Manifest.Layers[i].Digest, envelope.Config.RootFS.DiffIDs[i]}
	}
	err := EachLayer(ctx, envelope, func(i int) bool {
		_, seen := first[key(i)]
		if !seen {
			first[key(i)] = i
		}
		return !seen
	}, func(ctx context.Context, i int) error {
		return envelope.ReadLayer(ctx, i, func(r io.Reader) (err error) {
			layers[i], err = index.Scan(r, opts)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	for i := range layers {
		layers[i] = layers[first[key(i)]]
	}
	return New(name, envelope, layers)
}

// EachLayer works on the wanted layers in parallel, largest first, since the largest decides when the work ends.
func EachLayer(ctx context.Context, envelope *oci.Image, wanted func(i int) bool, work func(ctx context.Context, i int) error) error {
	var order []int
	for i := range envelope.Manifest.Layers {
		if wanted(i) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(envelope.Manifest.Layers[b].Size, envelope.Manifest.Layers[a].Size)
	})
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for _, i := range order {
		g.Go(func() error { return work(ctx, i) })
	}
	return g.Wait()
}

// historyOrigins attributes layers only when the history accounts for each, since a guess could blame the wrong line.
func historyOrigins(envelope *oci.Image) []report.Origin {
	var made []string
	for _, h := range envelope.Config.History {
		if !h.EmptyLayer {
			made = append(made, instruction(h.CreatedBy))
		}
	}
	origins := make([]report.Origin, len(envelope.Manifest.Layers))
	for i := range origins {
		origins[i].Layer = i + 1
		if len(made) == len(origins) {
			origins[i].Instruction = made[i]
		}
	}
	return origins
}

// buildArgs is how the history gives the build arguments that a RUN had, such as "|2 A=1 B=2 ".
var buildArgs = regexp.MustCompile(`^(?:RUN )?\|\d+ ((?s:.)*?) /bin/\w*sh `)

// instruction gives an entry of the history more as its Dockerfile had it.
func instruction(createdBy string) string {
	text := buildArgs.ReplaceAllString(strings.TrimSuffix(createdBy, " # buildkit"), "/bin/sh ")
	if command, ok := strings.CutPrefix(strings.TrimPrefix(text, "RUN "), "/bin/sh -c "); ok {
		text = strings.TrimPrefix("RUN "+command, "RUN #(nop)")
	}
	return secretscan.Redact(strings.Join(strings.Fields(text), " "))
}

// Args gives the build arguments that the history records, each with its last value.
func Args(envelope *oci.Image) map[string]string {
	args := map[string]string{}
	for _, h := range envelope.Config.History {
		text, declared := strings.CutPrefix(strings.TrimLeft(strings.TrimPrefix(h.CreatedBy, "/bin/sh -c #(nop)"), " "), "ARG ")
		if m := buildArgs.FindStringSubmatch(h.CreatedBy); m != nil {
			text = m[1]
		} else if !declared {
			continue
		}
		last := ""
		for word := range strings.SplitSeq(text, " ") {
			if name, value, ok := strings.Cut(word, "="); ok {
				args[name], last = value, name
			} else if last != "" {
				args[last] += " " + word
			}
		}
	}
	return args
}

// Name is what the user called the image.
func (img *Image) Name() string { return img.name }

// OCI gives the manifest, the config and the blobs.
func (img *Image) OCI() *oci.Image { return img.oci }

// Tree gives the stacked layers.
func (img *Image) Tree() *index.Tree { return img.tree }

// Layers gives the index of each layer.
func (img *Image) Layers() [][]index.Entry { return img.layers }

// Origin says what made a layer, counted from 0. It is nil for a layer that does not exist, such as index.Visible.
func (img *Image) Origin(layer int32) *report.Origin {
	if layer < 0 || int(layer) >= len(img.origins) {
		return nil
	}
	return new(img.origins[layer])
}

// Attribute records the Dockerfile line that made a layer, counted from 0.
func (img *Image) Attribute(layer int, origin report.Origin) {
	origin.Layer = layer + 1
	img.origins[layer] = origin
}
