package build

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/project"
)

func TestAnImagesOwnArgumentOutranksTheCommonOneAndTheProjectFile(t *testing.T) {
	env := &workspace.Environment{Variable: func(name string) (string, bool) { return "variable", name == "SET" }}
	args, err := parseAssignments(env, "--build-arg", []string{"web:A=own", "A=common", "SET", "UNSET"}, []string{"base", "web"})
	require.NoError(t, err)

	fromFile := map[string]string{"A": "file", "UNSET": "file"}
	assert.Equal(t, map[string]string{"A": "own", "SET": "variable", "UNSET": "file"}, args.forImage("web", fromFile))
	assert.Equal(t, map[string]string{"A": "common", "SET": "variable", "UNSET": "file"}, args.forImage("base", fromFile))

	_, err = parseAssignments(env, "--build-arg", []string{"api:A=1", "=1"}, []string{"web"})
	require.ErrorContains(t, err, `the project has no image "api"`)
	require.ErrorContains(t, err, "this one has no key")
}

func TestASecretIsWrittenAsForBuildx(t *testing.T) {
	for text, want := range map[string]project.Secret{
		"id=npm":                   {Env: "npm"},
		"id=npm,env=NAME":          {Env: "NAME"},
		"id=npm,src=file":          {File: "file"},
		"source=file,id=npm":       {File: "file"},
		"id=npm,type=env,src=NAME": {Env: "NAME"},
	} {
		id, source, err := parseSecret(text)
		require.NoError(t, err, text)
		assert.Equal(t, "npm", id, text)
		assert.Equal(t, want, source, text)
	}

	for _, text := range []string{"npm", "env=NAME", "id=npm,value=x", "id=npm,src=file,env=NAME"} {
		_, _, err := parseSecret(text)
		assert.ErrorIs(t, err, errSecretSyntax, text)
	}
}

func TestATagNeedsANameUnlessThereIsOneImage(t *testing.T) {
	tags, err := ParseTags([]string{"localhost/web:1", "web=localhost/web:2"}, []string{"web"})
	require.NoError(t, err)
	assert.Equal(t, map[string][]string{"web": {"localhost/web:1", "localhost/web:2"}}, tags)

	_, err = ParseTags([]string{"localhost/web:1", "api=localhost/api:1"}, []string{"base", "web"})
	require.ErrorContains(t, err, "say which image it is for")
	require.ErrorContains(t, err, `"api" is not among the images`)
}
