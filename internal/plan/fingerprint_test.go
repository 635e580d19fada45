package plan_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/plan"
)

// checkout is all that a fingerprint may depend on.
type checkout struct {
	plan.Input
	baseIdentity string
}

func (c *checkout) file(name string) string { return filepath.Join(c.Context.Dir, name) }

func (c *checkout) append(text string) error {
	c.Dockerfile = append(c.Dockerfile, text...)
	return nil
}

// inputsAfter makes a checkout in a new folder, changes it, and gives its inputs.
func inputsAfter(t *testing.T, change func(*checkout) error) map[string]string {
	t.Helper()
	c := &checkout{Input: dockerfileInput(t, "FROM a:1\nCOPY a.txt /\nRUN make\n")}
	require.NoError(t, change(c))

	p, err := plan.Build(t.Context(), c.Input, func(context.Context, string, ocispec.Platform) (*plan.Base, error) {
		base := &plan.Base{Identity: c.baseIdentity}
		base.Config.Platform = amd64
		return base, nil
	})
	require.NoError(t, err)

	inputs, err := p.Inputs(t.Context(), nil)
	require.NoError(t, err)
	return inputs
}

func TestAChangeShowsInTheInputThatItIsAbout(t *testing.T) {
	const nothing, instructions = "", "instructions in Dockerfile"
	before := inputsAfter(t, func(*checkout) error { return nil })

	for name, c := range map[string]struct {
		change func(*checkout) error
		want   string
	}{
		"a comment":        {func(c *checkout) error { return c.append("# note\n") }, nothing},
		"an unread file":   {func(c *checkout) error { return os.WriteFile(c.file("b.txt"), nil, 0o644) }, nothing},
		"a file's time":    {func(c *checkout) error { return os.Chtimes(c.file("a.txt"), time.Time{}, time.Unix(1, 0)) }, nothing},
		"a proxy":          {func(c *checkout) error { c.Args["HTTP_PROXY"] = "proxy.example"; return nil }, nothing},
		"a step":           {func(c *checkout) error { return c.append("RUN more\n") }, instructions},
		"the config":       {func(c *checkout) error { return c.append("USER app\n") }, instructions},
		"an epoch":         {func(c *checkout) error { c.Args["SOURCE_DATE_EPOCH"] = "1"; return nil }, instructions},
		"a file's content": {func(c *checkout) error { return os.WriteFile(c.file("a.txt"), []byte("new"), 0o644) }, "file a.txt"},
		"a file's mode":    {func(c *checkout) error { return os.Chmod(c.file("a.txt"), 0o755) }, "file a.txt"},
		"the base":         {func(c *checkout) error { c.baseIdentity = "newer"; return nil }, "base a:1"},
	} {
		t.Run(name, func(t *testing.T) {
			after := inputsAfter(t, c.change)

			var changed []string
			for input, hash := range after {
				if before[input] != hash {
					changed = append(changed, input)
				}
			}
			assert.Equal(t, c.want, strings.Join(changed, ", "))
			assert.Equal(t, c.want == nothing, plan.Fingerprint(before) == plan.Fingerprint(after))
		})
	}
}
