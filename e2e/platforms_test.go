package e2e_test

import (
	"debug/elf"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/testing/imagetest"
)

// The program is for amd64 on both platforms, as when a download ignores TARGETARCH.
const twoPlatformsOneProgram = `
-- layerproof.yaml --
version: 1
images:
  app: {dockerfile: Dockerfile, contract: contract.yaml, platforms: [linux/amd64, linux/arm64]}
  bare: {dockerfile: Dockerfile, platforms: [linux/arm64]}
-- Dockerfile --
FROM scratch
COPY --chmod=0755 program /program
ENTRYPOINT ["/program"]
-- contract.yaml --
version: 1
checks:
  - platforms: {from: layerproof.yaml, field: images.app.platforms}
  - elf: /program
    static: true
    when: {platform: linux/amd64}
`

func TestAContractSeesAllPlatformsAndAForeignEntrypointEarnsAWarning(t *testing.T) {
	t.Parallel()
	p := newProject(t, twoPlatformsOneProgram)
	p.put("program", string(imagetest.ELF{Machine: elf.EM_X86_64}.Bytes()))

	images := p.run(0).Images
	require.Len(t, images, 3)
	for _, img := range images {
		if img.Name == "app" {
			assert.Equal(t, "the index lists [linux/amd64, linux/arm64]", img.Checks[0].Evidence)
			assert.Equal(t, 2, len(img.Checks)+len(img.Skipped))
		}

		if img.Platform == "linux/amd64" {
			assert.Empty(t, img.Warnings)
			continue
		}
		require.Len(t, img.Warnings, 1, img.Name)
		assert.Equal(t, 2, img.Warnings[0].Line)
		assert.Contains(t, img.Warnings[0].Message, "it starts /program, which is built for amd64")
	}

	p.edit("contract.yaml", "{from: layerproof.yaml, field: images.app.platforms}", "[amd64, arm64, s390x]")
	p.run(1)
}
