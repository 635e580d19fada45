// Package images_test builds the shipped project with the layerproof on PATH, and breaks it.
//
// With -short, it builds the base and OpenClaw's state stage, and installs no agent.
package images_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/testing/dockertest"
	"github.com/layerproof/layerproof/report"
)

const (
	shipped = "../../images"
	standIn = "../../.cache/debian.tar"
)

// The exit codes.
const (
	holds = iota
	broken
	notDone
)

// sharedOut holds the images that several tests build on.
var sharedOut string

func TestMain(m *testing.M) {
	if _, err := exec.LookPath("layerproof"); err != nil {
		log.Fatalf("%v; run these tests with `make test`, which puts bin/ on PATH", err)
	}
	if _, err := os.Stat(standIn); err != nil {
		log.Fatalf("%v; make it with `make .cache/debian.tar`", err)
	}
	if err := os.Setenv("DOCKER_HOST", dockertest.NoHost); err != nil {
		log.Fatal(err)
	}
	var err error
	if sharedOut, err = os.MkdirTemp("", "layerproof-images-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(sharedOut)
	m.Run()
}

func layerproof(t *testing.T, wantExit int, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "layerproof", args...)
	output, err := cmd.CombinedOutput()
	require.Equal(t, wantExit, cmd.ProcessState.ExitCode(), "%s: %v\n%s", cmd, err, output)
}

// image is what a run said about an image, and the folder that it wrote.
type image struct {
	report.Image
	out string
}

func (img image) archive() string { return filepath.Join(img.out, img.Archive) }

func (img image) check(t *testing.T, name string) report.Check {
	t.Helper()
	i := slices.IndexFunc(img.Checks, func(c report.Check) bool { return c.Name == name })
	require.GreaterOrEqual(t, i, 0, "%s has no check named %q", img.Name, name)
	return img.Checks[i]
}

// run builds and checks one image of a project.
func run(t *testing.T, wantExit int, project, name, out string, flags ...string) image {
	t.Helper()
	root, err := filepath.Abs(standIn)
	require.NoError(t, err)
	layerproof(t, wantExit, append([]string{"run", name, "-f", project, "-o", out, "--replace", "debian:trixie-slim=" + root}, flags...)...)

	var result report.Run
	require.NoError(t, json.Unmarshal([]byte(read(t, out, "report.json")), &result))
	i := slices.IndexFunc(result.Images, func(img report.Image) bool { return img.Name == name })
	require.GreaterOrEqual(t, i, 0, "the report lacks %s: %v", name, result.Errors)
	return image{result.Images[i], out}
}

// recipe is an image that the shipped project file does not list. Its paths are within a checkout.
type recipe struct {
	Dockerfile string `json:"dockerfile"`
	Target     string `json:"target,omitempty"`
	Contract   string `json:"contract,omitempty"`
}

var stateStage = recipe{Dockerfile: "openclaw/Dockerfile", Target: "state", Contract: "openclaw/state.yaml"}

// on builds the recipe in a checkout, with an image standing in for "base".
func (r recipe) on(t *testing.T, wantExit int, base image, dir, out string) image {
	t.Helper()
	return r.build(t, wantExit, dir, out, "--replace", "base="+base.archive())
}

func (r recipe) build(t *testing.T, wantExit int, dir, out string, flags ...string) image {
	t.Helper()
	project, err := json.Marshal(map[string]any{"version": 1, "images": map[string]recipe{"subject": r}})
	require.NoError(t, err)
	write(t, dir, "subject.yaml", string(project))
	return run(t, wantExit, filepath.Join(dir, "subject.yaml"), "subject", out, flags...)
}

// child writes a Dockerfile that adds instructions, run as root, to its base.
func child(t *testing.T, dir, instructions string) recipe {
	t.Helper()
	write(t, dir, "child.Dockerfile", fmt.Sprintf("FROM base\nUSER root\n%s\nUSER sandbox\n", instructions))
	return recipe{Dockerfile: "child.Dockerfile"}
}

var builtOnce = map[string]*image{}

// built gives a shipped image that has passed its contract. "state" is OpenClaw's state stage, and "legacy" the legacy base.
func built(t *testing.T, name string) image {
	t.Helper()
	if testing.Short() && slices.Contains(agents, name) {
		t.Skip("-short installs no agent")
	}
	if img, tried := builtOnce[name]; tried {
		require.NotNil(t, img, "%s failed in an earlier test", name)
		return *img
	}
	builtOnce[name] = nil
	var img image
	switch out := filepath.Join(sharedOut, name); name {
	case "state":
		img = stateStage.on(t, holds, built(t, "base"), checkout(t), out)
	case "legacy":
		img = recipe{Dockerfile: "legacy-base/Dockerfile"}.on(t, holds, built(t, "base"), checkout(t), out)
	default:
		img = run(t, holds, shipped, name, out)
	}
	builtOnce[name] = &img
	return img
}

// checkout copies the shipped project to where a test may change it.
func checkout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(shipped)))
	return dir
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(data)
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

// edit replaces a text that must be in the file, so that a rewrite of the file cannot turn a break into no change.
func edit(t *testing.T, dir, name, from, to string) {
	t.Helper()
	text := read(t, dir, name)
	require.Equal(t, 1, strings.Count(text, from), "occurrences of %q in %s", from, name)
	write(t, dir, name, strings.Replace(text, from, to, 1))
}
