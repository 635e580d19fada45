package scaffold_test

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	checks "github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/project/scaffold"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

func TestADraftedContractPassesOnItsImage(t *testing.T) {
	password := strings.Repeat("horse", 3)
	layers := []it.Layer{{it.File("etc/passwd", "app:x:7:7::/home/app:\nodd:x:8:8::relative:\n"), it.File("bin/sh", "").Mode(0o755), it.File("home/app/.npm/x", "x")}}
	for name, c := range map[string]struct {
		user  string
		cmd   []string
		wants []string
	}{
		"a usual image":     {"app", []string{"/bin/sh"}, []string{"\n  - access: /bin/sh\n", "# Not met today. /home/app/.npm: expected nothing", "\n  - secrets: none\n"}},
		"awkward arguments": {"", []string{"sh", "-c", "echo \"${{ A }}\" $${{ b.c }}\n\t# é", "null", "", "0444"}, []string{"\n  - config:\n", "\n  - command: sh\n"}},
		"awkward paths":     {"odd", []string{"/bin/["}, []string{"\n  - config:\n"}},
		"an unknown user":   {"ghost", []string{"/gone"}, []string{"\n  - config:\n"}},
		"a secret":          {"", []string{"sh", "--db-password=" + password}, []string{"  # - secrets: none\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := it.New(layers...)
			b.Config.Config.User, b.Config.Config.Cmd = c.user, c.cmd
			img := b.Scan(t)
			text, err := scaffold.Contract(t.Context(), img)
			require.NoError(t, err)
			for _, want := range c.wants {
				assert.Contains(t, string(text), want)
			}
			assert.NotContains(t, string(text), password)
			contract, err := checks.Load(it.WriteFiles(t, t.TempDir(), map[string]string{"c.yaml": string(text)}), "c.yaml", nil)
			require.NoError(t, err)
			for _, result := range contract.Evaluate(t.Context(), checks.Subject{Image: img}) {
				assert.Equal(t, report.Pass, result.Status, result.Name)
			}
		})
	}
}

func TestTheFirstContractNeedsNoEdit(t *testing.T) {
	first, err := checks.Parse(scaffold.FirstContractFile, []byte(scaffold.FirstContract))
	require.NoError(t, err)

	// A base's own hidden bytes are not the user's to mend.
	big := strings.Repeat("x", 11_000_000)
	base := []it.Layer{{it.File("old", big)}, {it.File("old", "")}}
	inherited := it.New(base...).Scan(t).OCI().Config.RootFS.DiffIDs

	broken := func(layers ...it.Layer) []string {
		subject := checks.Subject{
			Image: it.New(slices.Concat(base, layers)...).Scan(t),
			Base:  func(context.Context, string) ([]digest.Digest, error) { return inherited, nil },
		}

		var names []string
		for _, result := range first.Evaluate(t.Context(), subject) {
			require.NotEqual(t, report.Error, result.Status, result)
			if result.Status == report.Fail {
				names = append(names, result.Name)
			}
		}
		return names
	}

	assert.Empty(t, broken(it.Layer{
		it.File("root/.cache/ms-playwright/chromium/chrome", "x"), it.File("root/.npm/_logs/a.log", "x"),
		it.File("var/lib/apt/lists/lock", ""), it.File("var/cache/apt/archives/lock", ""),
	}))
	assert.Equal(t, []string{"few hidden bytes"}, broken(it.Layer{it.File("new", big)}, it.Layer{it.File("new", "")}))
	assert.Len(t, broken(it.Layer{it.File("root/.netrc", "machine a login b password "+rand.Text())}), 1)

	base = nil
	inherited = nil
	for _, cached := range []string{
		"root/.npm/_cacache/index-v5/a", "home/app/.cache/pip/http-v2/a", "usr/local/share/.cache/yarn/v6/a", "root/.cache/go-build/00/a",
		"var/lib/apt/lists/a_Packages.lz4", "var/cache/apt/archives/a.deb", "var/cache/apk/APKINDEX.1.tar.gz", "var/cache/dnf/a/repodata/repomd.xml",
	} {
		assert.Equal(t, []string{"no package cache in any layer"}, broken(it.Layer{it.File(cached, "x")}), cached)
	}
}
