package module_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/testing/sourcetest"
)

// place describes a call from the workspace at an address. A nil source stands for a call without --source.
func place(t *testing.T, address string, workspace, source map[string]string) module.Place {
	t.Helper()
	p := module.Place{Address: func() string { return address }}

	if source == nil {
		p.Files, p.Dir = sourcetest.Mirror(t, sourcetest.Write(t, workspace))
		return p
	}
	p.Files, p.Dir = sourcetest.Mirror(t, sourcetest.Write(t, source))
	p.Workspace = sourcetest.Origin(t, sourcetest.Write(t, workspace))
	return p
}

func TestEachProjectHasAnIdentityOfItsOwn(t *testing.T) {
	shop, edited := map[string]string{"Dockerfile": "FROM shop"}, map[string]string{"Dockerfile": "FROM shop\nRUN make"}
	blog := map[string]string{"Dockerfile": "FROM blog"}
	identity := func(address string, workspace, source map[string]string) string {
		p := place(t, address, workspace, source)
		return p.Identify(p.Dir, []string{"Dockerfile"})
	}

	// Those in one group are one project.
	groups := [][]string{
		{identity("file:///shop", shop, nil), identity("file:///shop", edited, nil), identity("file:///shop", edited, edited)},
		{identity("file:///copy", shop, nil), identity("file:///copy", shop, shop)},
		{identity("file:///a@1", shop, nil)},
		{identity("file:///a@2", shop, nil)},
		{identity("file:///shop", shop, blog), identity("file:///shop", edited, blog)},
		{identity("file:///shop", blog, shop)},
		{identity("", nil, shop)},
		{identity("", nil, blog)},
		{identity("https://git.test/a/shop@main", shop, nil), identity("https://git.test/a/shop@fix/x", edited, nil)},
		{identity("ssh://git@git.test/a/shop@v1", shop, nil), identity("ssh://git@git.test/a/shop", shop, nil)},
		{identity("ssh://git@git.test/a/blog@v1", shop, nil)},
	}

	seen := map[string]bool{}
	for _, group := range groups {
		assert.False(t, seen[group[0]], group[0])
		seen[group[0]] = true

		for _, other := range group[1:] {
			assert.Equal(t, group[0], other)
		}
	}
}

func TestANewProjectIsNamedAfterItsFolderIfThatIsKnown(t *testing.T) {
	shop, blog := map[string]string{"web/Dockerfile": "FROM shop"}, map[string]string{"web/Dockerfile": "FROM blog"}
	name := func(workspace, source map[string]string) string {
		p := place(t, "file:///home/shop", workspace, source)
		p.Files.Tree(p.Dir)
		return p.ProjectName(p.Dir)
	}

	assert.Equal(t, "shop", name(shop, nil))
	assert.Equal(t, "shop", name(shop, shop))
	assert.Regexp(t, `^project-[0-9a-f]{8}$`, name(shop, blog))
	assert.NotEqual(t, name(nil, shop), name(nil, blog))
}

func TestAWorkspacesProjectMayBeInImages(t *testing.T) {
	for _, c := range []struct {
		files map[string]string
		want  string
	}{
		{map[string]string{"images/layerproof.yaml": "", "Dockerfile": ""}, "images"},
		{map[string]string{"images/layerproof.yaml": "", "layerproof.yaml": ""}, "."},
		{map[string]string{"images/logo.png": ""}, "."},
		{map[string]string{"images": "-> /var/pictures"}, "."},
	} {
		files, root := sourcetest.Mirror(t, sourcetest.Write(t, c.files))

		assert.Equal(t, filepath.Join(root, c.want), module.ProjectFolder(files, root), c.files)
		require.NoError(t, files.Err())
	}
}
