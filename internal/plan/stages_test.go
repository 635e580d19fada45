package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/layerproof/layerproof/internal/plan"
)

func TestAReplacedStageKeepsOnlyItsNameAndItsLines(t *testing.T) {
	const before = `ARG V=1
from --platform=$BUILDPLATFORM golang:$V \
  as Tools
RUN <<EOF
FROM nothing
EOF
FROM tools AS app
COPY --from=tools /a /
`
	const after = `ARG V=1
FROM --platform=$BUILDPLATFORM tools AS tools
#   as Tools
# RUN <<EOF
# FROM nothing
# EOF
FROM tools AS app
COPY --from=tools /a /
`
	assert.Equal(t, after, string(plan.ReplaceStages([]byte(before), func(name string) bool { return name == "tools" })))
	assert.Equal(t, before, string(plan.ReplaceStages([]byte(before), func(string) bool { return false })))
}
