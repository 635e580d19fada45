package plan_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/distribution/reference"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/frontend/dockerfile/dockerfile2llb"
	"github.com/moby/buildkit/frontend/dockerui"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
)

func TestASurveyFindsWhatTriggersNeed(t *testing.T) {
	bases := baseTriggers{
		"copies:1": {"COPY --from=build /tool /tool"},
		"mounts:1": {"RUN --mount=from=third:1,target=/third true"},
	}
	for name, c := range map[string]struct {
		dockerfile string
		uses       []string
	}{
		"a spare stage": {
			"FROM spare:1\nFROM a\n",
			[]string{"2 a:latest"},
		},
		"each reference once, on its first line": {
			"FROM a:1 AS build\nFROM a:1\nRUN --mount=from=b:1,target=/b --mount=type=cache,target=/c true\nCOPY --from=0 /x /x\n",
			[]string{"1 a:1", "3 b:1"},
		},
		"a stage that copies from an image": {
			"FROM a:1 AS build\nCOPY --from=third:1 /tool /tool\nFROM copies:1\n",
			[]string{"1 a:1", "2 third:1", "3 copies:1"},
		},
		"a stage whose base has a trigger too": {
			"FROM mounts:1 AS build\nFROM copies:1\n",
			[]string{"1 mounts:1", "1 third:1", "2 copies:1"},
		},
		"an image, where there is no such stage": {
			"FROM copies:1\n",
			[]string{"1 build:latest", "1 copies:1"},
		},
		"a stage's own trigger": {
			"FROM a:1 AS parent\nONBUILD COPY --from=third:1 /x /x\nFROM parent\n",
			[]string{"1 a:1", "3 third:1"},
		},
		"a trigger does not reach a grandchild": {
			"FROM a:1 AS parent\nONBUILD COPY --from=third:1 /x /x\nFROM scratch\nCOPY --from=parent /x /x\nCOPY --from=copies:1 /y /y\n",
			[]string{"1 a:1", "5 copies:1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := dockerfileInput(t, c.dockerfile)
			outline, err := plan.Survey(t.Context(), in)
			require.NoError(t, err)

			var uses, surveyed, planned []string
			for _, use := range outline.WithTriggers(bases.of).Uses {
				uses = append(uses, fmt.Sprint(use.Line, " ", use.Ref))
				surveyed = append(surveyed, use.Ref)
			}
			assert.Equal(t, c.uses, uses)

			p, err := plan.Build(t.Context(), in, bases.resolve)
			require.NoError(t, err)
			for _, base := range p.Bases {
				planned = append(planned, base.Ref)
			}
			assert.ElementsMatch(t, planned, surveyed)
		})
	}
}

func TestASurveyGivesTheTriggersThatTheImageWillHave(t *testing.T) {
	in := dockerfileInput(t, "FROM a:1 AS parent\nONBUILD RUN spent\nFROM parent\nONBUILD COPY --from=build /x /x\n")
	outline, err := plan.Survey(t.Context(), in)
	require.NoError(t, err)
	p, err := plan.Build(t.Context(), in, baseTriggers{}.resolve)
	require.NoError(t, err)

	assert.Len(t, outline.Triggers, 1)
	assert.Equal(t, p.Config.Config.OnBuild, outline.Triggers)
}

// Each stage needs the one before in two ways, so there are 2^60 ways from the last to the first.
func TestASurveyDecidesBetweenStagesArguments(t *testing.T) {
	var dockerfile strings.Builder
	dockerfile.WriteString("FROM a:1 AS s0\nARG FIRST=1\n")
	for i := range 60 {
		fmt.Fprintf(&dockerfile, "FROM s%d AS s%d\nARG VERSION=%d\nCOPY --from=s%d /x /x\n", i, i+1, i+1, i)
	}
	dockerfile.WriteString("FROM scratch\nCOPY --from=s60 /x /x\nCOPY --from=s1 /x /x\n")

	outline, err := plan.Survey(t.Context(), dockerfileInput(t, dockerfile.String(), "SPARE=given"))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"FIRST": "1", "VERSION": "60"}, outline.Declared)
	assert.Equal(t, map[string]string{"FIRST": "1", "VERSION": "60", "SPARE": "given"}, outline.Args)
}

// askedImages notes what the converter asks for.
type askedImages struct {
	mu    sync.Mutex
	asked []string
}

func (a *askedImages) ResolveImageConfig(_ context.Context, ref string, opt sourceresolver.Opt) (string, digest.Digest, []byte, error) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return "", "", nil, err
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked = append(a.asked, reference.FamiliarString(named)+" "+oci.FormatPlatform(*opt.ImageOpt.Platform))
	return ref, "", []byte(`{"os": "linux"}`), nil
}

func TestASurveyAgreesWithTheConverter(t *testing.T) {
	cases := txtar.Parse([]byte(`
-- globals --
ARG REGISTRY=hub.example UNUSED=1 EMPTY
ARG TAG=1
ARG TAG=$TAG.2
ARG BASE=$REGISTRY/base:${TAG}-$TARGETARCH
ARG LATER=${GIVEN:-none}
FROM $BASE
ARG LATER EMPTY TARGETOS
-- defaults --
ARG SHADOWED=global
FROM a:1 AS parent
ENV ONE=1 TWO=$ONE
ARG A=${ONE}x${TWO} B=$A C="two words" GIVEN=default NONE
FROM parent
ARG SHADOWED=$B$SHADOWED D=${NONE-unset} E=$PATH
-- platforms --
ARG OTHER=linux/arm/v7
FROM --platform=$BUILDPLATFORM a:1 AS tools
FROM --platform=$OTHER a:1 AS other
FROM a:1 AS for-arm64
FROM missing:1 AS for-amd64
FROM for-$TARGETARCH
COPY --from=TOOLS /x /x
RUN --mount=from=other,target=/x --mount=from=b,target=/b true
-- escapes --
# escape=` + "`" + `
FROM a:1
ARG DIR=C:\one QUOTED='$GIVEN'
`)).Files

	arm64 := ocispec.Platform{OS: "linux", Architecture: "arm64"}
	for _, c := range append(cases, conformanceDockerfiles(t)...) {
		if strings.HasPrefix(c.Name, "onbuild-") {
			continue // the converter's outline misses what triggers need
		}

		t.Run(c.Name, func(t *testing.T) {
			in := dockerfileInput(t, string(c.Data), "GIVEN=given")
			in.Platform = arm64
			images := &askedImages{}
			want, err := dockerfile2llb.Dockerfile2Outline(t.Context(), c.Data, dockerfile2llb.ConvertOpt{
				Config:         dockerui.Config{BuildArgs: in.Args, BuildPlatforms: []ocispec.Platform{amd64}},
				TargetPlatform: &arm64,
				MetaResolver:   images,
				LLBCaps:        new(pb.Caps.CapSet(pb.Caps.All())),
			})
			require.NoError(t, err)

			got, err := plan.Survey(t.Context(), in)
			require.NoError(t, err)

			declared := map[string]string{}
			for _, arg := range want.Args {
				declared[arg.Name] = arg.Value
			}
			assert.Equal(t, declared, got.Declared)

			var uses []string
			for _, use := range got.Uses {
				uses = append(uses, use.Ref+" "+oci.FormatPlatform(use.Platform))
			}
			slices.Sort(images.asked)
			assert.ElementsMatch(t, slices.Compact(images.asked), uses)
		})
	}
}
