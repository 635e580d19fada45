package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/pipeline"
)

// parse takes a command line as far as the command's work, and gives the arguments that the work would get.
func parse(t *testing.T, line string) (*app, []string) {
	t.Helper()
	a := newApp(io.Discard, io.Discard)
	root := a.rootCommand()

	words := strings.Fields(line)
	cmd, _, err := root.Find(words)
	require.NoError(t, err)

	var args []string
	cmd.RunE = func(_ *cobra.Command, given []string) error {
		args = given
		return nil
	}
	root.SetArgs(words)
	require.NoError(t, root.Execute())
	return a, args
}

func TestSharedFlagsBecomeOptions(t *testing.T) {
	type options = pipeline.Options

	// A value in the syntax of buildx has commas of its own, so only --platform and --allow split at them.
	tests := map[string]func(want *options){
		"":                                   func(*options) {},
		"-f sub/layerproof.yaml":             func(o *options) { o.File = "sub/layerproof.yaml" },
		"-o elsewhere":                       func(o *options) { o.Out = "elsewhere" },
		"--out=":                             func(o *options) { o.Out = "" },
		"--platform linux/amd64,linux/arm64": func(o *options) { o.Platforms = []string{"linux/amd64", "linux/arm64"} },
		"--replace base=a,b.tar":             func(o *options) { o.Replace = []string{"base=a,b.tar"} },
		"--var A=1,2 --var B=3":              func(o *options) { o.Vars = []string{"A=1,2", "B=3"} },
		"--build-arg web:A=1,2":              func(o *options) { o.BuildArgs = []string{"web:A=1,2"} },
		"--label team=a,b":                   func(o *options) { o.Labels = []string{"team=a,b"} },
		"-t web=registry.example/web:1":      func(o *options) { o.Tags = []string{"web=registry.example/web:1"} },
		"--secret id=npm,src=.npmrc":         func(o *options) { o.Secrets = []string{"id=npm,src=.npmrc"} },
		"--ssh keys=a,b":                     func(o *options) { o.SSH = []string{"keys=a,b"} },
		"--allow a,b":                        func(o *options) { o.Allow = []string{"a", "b"} },
		"--cache-from type=local,src=a":      func(o *options) { o.CacheFrom = []string{"type=local,src=a"} },
		"--cache-to type=local,dest=a":       func(o *options) { o.CacheTo = []string{"type=local,dest=a"} },
		"--caches off":                       func(o *options) { o.NoCaches = true },
		"--caches off --caches on":           func(*options) {},
		"--locked":                           func(o *options) { o.Locked = true },
		"--rebuild":                          func(o *options) { o.Rebuild = true },
		"--keep-failed":                      func(o *options) { o.KeepFailed = true },
		"--compression zstd":                 func(o *options) { o.Compression = "zstd" },
		"--ca-bundle none":                   func(o *options) { o.CABundle = "none" },
		"--buildkit unix://daemon.sock":      func(o *options) { o.BuildKit = "unix://daemon.sock" },
		"--tlsdir certificates":              func(o *options) { o.TLSDir = "certificates" },
	}
	for flags, change := range tests {
		t.Run(flags, func(t *testing.T) {
			want := options{Images: []string{"web"}, Out: "out", Compression: "gzip", Progress: io.Discard}
			change(&want)

			a, names := parse(t, "run web "+flags)
			assert.Equal(t, want, a.optionsFor(names))

			a, names = parse(t, "publish web "+flags)
			assert.Equal(t, pipeline.PublishOptions{Options: want}, a.publishOptions(names))
		})
	}
}

func TestOnlyCommandsThatMakeFilesHaveADefaultOutputFolder(t *testing.T) {
	tests := map[string]string{
		"run":                            "out",
		"publish":                        "out",
		"repro":                          "out",
		"compare main":                   "out",
		"prune app.tar":                  "out",
		"plan":                           "",
		"pin":                            "",
		"check app.tar -c contract.yaml": "",
		"size app.tar":                   "",
		"diff a.tar b.tar":               "",
		"cache save saved":               "",
	}
	for line, want := range tests {
		a, _ := parse(t, line)
		assert.Equal(t, want, a.opts.Out, line)
	}
}

func TestPublishTellsFoldersFromImages(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("out-arm", 0o755))
	require.NoError(t, os.WriteFile(filepath.Join("out-arm", "report.json"), nil, 0o644))

	tests := []struct {
		args         string
		from, images []string
	}{
		{args: "web out-arm", images: []string{"web", "out-arm"}},
		{args: "--from out-amd out-arm web", from: []string{"out-amd", "out-arm"}, images: []string{"web"}},
		{args: "--from out-amd ../missing", from: []string{"out-amd", "../missing"}},
	}
	for _, test := range tests {
		a, args := parse(t, "publish "+test.args)
		opts := a.publishOptions(args)
		assert.Equal(t, test.from, opts.From, test.args)
		assert.Equal(t, test.images, opts.Images, test.args)
	}
}

func TestPublishFlagsBecomeOptions(t *testing.T) {
	a, args := parse(t, "publish --attach web=a,b.json --require-contract")
	opts := a.publishOptions(args)

	assert.Equal(t, []string{"web=a,b.json"}, opts.Attach)
	assert.True(t, opts.RequireContract)
}

func TestCompareFlagsBecomeOptions(t *testing.T) {
	type options = pipeline.CompareOptions

	tests := map[string]func(want *options){
		"":                        func(*options) {},
		"topic":                   func(o *options) { o.B.Source = "topic" },
		"--image base,web":        func(o *options) { o.Images = []string{"base", "web"} },
		"--mode warm":             func(o *options) { o.Mode = "warm" },
		"--edit app.js":           func(o *options) { o.Edit = "app.js" },
		"--runs 3":                func(o *options) { o.Runs = 3 },
		"--max-size-increase 5%":  func(o *options) { o.MaxSizeIncrease = "5%" },
		"--max-time-increase 30s": func(o *options) { o.MaxTimeIncrease = "30s" },
		"--build-arg A=1":         func(o *options) { o.BuildArgs = []string{"A=1"} },
		"--a-build-arg A=1":       func(o *options) { o.A.BuildArgs = []string{"A=1"} },
		"--b-build-arg A=1":       func(o *options) { o.B.BuildArgs = []string{"A=1"} },
		"--a-caches off":          func(o *options) { o.A.NoCaches = true },
		"--b-caches off":          func(o *options) { o.B.NoCaches = true },
	}
	for flags, change := range tests {
		t.Run(flags, func(t *testing.T) {
			want := options{
				Options: pipeline.Options{Out: "out", Compression: "gzip", Progress: io.Discard},
				A:       pipeline.Side{Source: "main"},
				Runs:    6,
			}
			change(&want)

			a, sides := parse(t, "compare main "+flags)
			assert.Equal(t, want, a.compareOptions(sides))
		})
	}
}

func TestZeroRunsDoesNotMeanTheDefault(t *testing.T) {
	a, sides := parse(t, "compare main --runs 0")
	assert.Negative(t, a.compareOptions(sides).Runs)
}
