package caches

import (
	"cmp"
	"context"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/project/cacheconfig"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

const testRoot = "/dev/ours"

// example is a Dockerfile's steps after its FROM, with what surrounds them.
type example struct {
	steps    string
	files    map[string]string
	settings string // the value of `caches`
	base     imagetest.Layer
}

func (e example) plan(t testing.TB) (*plan.Plan, cacheconfig.Settings) {
	t.Helper()
	written, err := yamlfile.Parse("layerproof.yaml", []byte("caches: "+cmp.Or(e.settings, "on")))
	require.NoError(t, err)
	var settings cacheconfig.Settings
	var decoder yamlfile.Decoder
	decoder.Decode("caches", written.Get("caches"), &settings)
	require.Empty(t, decoder.Problems)

	platform := ocispec.Platform{OS: "linux", Architecture: "amd64"}
	folder := &plan.Folder{Dir: imagetest.WriteFiles(t, t.TempDir(), e.files), Excludes: strings.Fields(e.files[".dockerignore"])}
	dockerfile := "FROM base AS first\n" + e.steps + "\n"
	input := plan.Input{File: "Dockerfile", Dockerfile: []byte(dockerfile), Context: folder, Platform: platform, BuildPlatform: platform}
	base := &plan.Base{Lineage: "base"}
	base.Config.Platform = platform
	base.Config.RootFS.DiffIDs = []digest.Digest{digest.FromString("layer")}
	base.Config.Config.Cmd = []string{"mvn"}
	if e.base != nil {
		base.Image = imagetest.New(e.base).Scan(t)
	}

	p, err := plan.Build(t.Context(), input, func(context.Context, string, ocispec.Platform) (*plan.Base, error) { return new(*base), nil })
	require.NoError(t, err)
	return p, settings
}

func (e example) add(t testing.TB) (*plan.Plan, Result) {
	t.Helper()
	p, settings := e.plan(t)
	result, err := Add(t.Context(), p, settings, testRoot, "scope")
	require.NoError(t, err)
	return p, result
}

// lines gives those on which a tool has a mount.
func (r Result) lines(tool string) (lines []int) {
	for _, m := range r.Mounts {
		if m.Tool == tool {
			lines = append(lines, m.Lines...)
		}
	}
	return lines
}

// reasons gives all that is said of why a tool was left alone.
func (r Result) reasons(tool string) string {
	var reasons []string
	for _, why := range r.LeftAlone {
		if why.Tool == tool || why.Tool == "all" {
			reasons = append(reasons, why.Reason)
		}
	}
	return strings.Join(reasons, "\n")
}
