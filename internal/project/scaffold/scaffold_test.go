package scaffold_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	checks "github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/scaffold"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

// draft gives the project as the next command would read it.
func draft(t *testing.T, files map[string]string) *project.Project {
	dir := it.WriteFiles(t, filepath.Join(t.TempDir(), "My Repo"), files)
	text, err := scaffold.Project(t.Context(), dir)
	require.NoError(t, err)
	p, err := project.Load(it.WriteFiles(t, dir, map[string]string{project.DefaultFile: string(text)}), "")
	require.NoError(t, err, "%s", text)
	return p
}

func TestNames(t *testing.T) {
	files := map[string]string{"node/Dockerfile": "FROM node", "broken/Dockerfile": "FORM x"}
	for _, name := range []string{
		"Dockerfile", "Dockerfile.base", "web.Dockerfile", "a/api/Containerfile", "b/api/Dockerfile", "scratch/Dockerfile", "日本/Dockerfile", "null/Dockerfile", "1.10/Dockerfile",
		"Dockerfile.dockerignore", "Dockerfile.md", "node_modules/x/Dockerfile", ".git/Dockerfile",
	} {
		files[name] = "FROM scratch"
	}
	names := map[string]string{}
	for _, img := range draft(t, files).Images {
		names[img.Name] = img.Dockerfile.Value
	}
	assert.Equal(t, map[string]string{
		"my-repo": "Dockerfile", "base": "Dockerfile.base", "web": "web.Dockerfile", "api": "a/api/Containerfile", "api-2": "b/api/Dockerfile", "1-10": "1.10/Dockerfile",
		"scratch-app": "scratch/Dockerfile", "app": "日本/Dockerfile", "null": "null/Dockerfile", "node-app": "node/Dockerfile", "broken": "broken/Dockerfile",
	}, names)
}

func TestContextsContractsAndLinks(t *testing.T) {
	p := draft(t, map[string]string{
		"base/Dockerfile": "FROM debian:trixie\nCOPY start.sh /", "base/start.sh": "", "base/contract.yaml": "",
		"agents/one/Dockerfile": "ARG BASE=ghcr.io/team/sandbox-base:latest\nFROM $BASE\nCOPY lib /lib", "lib/x": "",
		"agents/two/Dockerfile": "FROM registry.example/team/base:1\nCOPY --from=node:24 /a /a\nCOPY one/Dockerfile /",
		"node/Dockerfile":       "FROM scratch",
	})
	assert.Equal(t, []string{"base", "", "agents"}, []string{p.Image("base").Context.Value, p.Image("one").Context.Value, p.Image("two").Context.Value})
	assert.Equal(t, []string{"base/contract.yaml", ""}, []string{p.Image("base").Contract.Value, p.Image("one").Contract.Value})
	links := map[string]string{}
	for ref, to := range p.Replace {
		links[ref] = to.Value
	}
	assert.Equal(t, map[string]string{"ghcr.io/team/sandbox-base:latest": "base", "registry.example/team/base:1": "base"}, links)
}

func TestNoDockerfile(t *testing.T) {
	_, err := scaffold.Project(t.Context(), t.TempDir())
	require.ErrorContains(t, err, "there is no Dockerfile beneath")
}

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
