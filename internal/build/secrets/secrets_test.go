package secrets_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/plan"
)

func planOf(t *testing.T, dockerfile string) *plan.Plan {
	platform := ocispec.Platform{OS: "linux", Architecture: "amd64"}
	input := plan.Input{File: "Dockerfile", Dockerfile: []byte(dockerfile), Context: &plan.Folder{Dir: t.TempDir()}, Platform: platform, BuildPlatform: platform}

	p, err := plan.Build(t.Context(), input, func(context.Context, string, ocispec.Platform) (*plan.Base, error) {
		return nil, errors.New("these tests have no bases")
	})
	require.NoError(t, err)
	return p
}

func TestOnlyStepsThatMountASecretOrCopyFromOneSeeIt(t *testing.T) {
	// Each step that can see the secret has the word "sees" in it.
	p := planOf(t, `
FROM scratch AS private
RUN before
RUN --mount=type=secret,id=token --mount=type=cache,id=shared,target=/c sees
RUN after

FROM scratch AS between
COPY --from=private /a /sees

FROM scratch AS public
RUN --mount=type=secret,id=other unrelated

FROM scratch
RUN --mount=type=cache,id=shared,target=/c sees early
RUN --mount=type=secret,id=token,env=TOKEN sees a variable
RUN --mount=type=tmpfs,target=/t --mount=type=secret,id=other later
RUN --mount=type=cache,id=own,target=/c alone
COPY . /
COPY --link . /linked
COPY --from=public /a /b
COPY --from=private /a /sees
COPY --link --from=between /a /sees/linked
RUN --mount=from=private,target=/mnt sees a mount
WORKDIR /last
`)
	flow := secrets.Trace(p)

	require.Len(t, p.Steps, 16)
	for _, step := range p.Steps {
		assert.Equal(t, strings.Contains(step.Instruction, "sees"), flow.Sees(step.Node(), "token"), step.Instruction)
	}
}
