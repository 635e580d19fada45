package e2e_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/layerproof/layerproof/internal/app/exitcode"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output/text"
	"github.com/layerproof/layerproof/report"
)

// project is a user's folder, and a front door to use on it.
type project struct {
	t        *testing.T
	dir, out string
	dagger   bool
	env      []string
	servers  []*server
	words    *strings.Replacer
}

// newProject writes the files of a txtar archive. In them, BUSYBOX is a small image, WORLD is the server as the engine
// reaches it and INSIDE as a RUN does, and NONCE keeps an engine from having seen a step in an earlier test.
func newProject(t *testing.T, files string, words ...string) *project {
	t.Helper()
	dir := t.TempDir()
	p := &project{t: t, dir: filepath.Join(dir, "project"), out: filepath.Join(dir, "out"), dagger: *onDagger, servers: []*server{world}}
	p.words = strings.NewReplacer(append(words, "BUSYBOX", world.address+"/busybox:1", "WORLD", world.address, "INSIDE", world.inside(), "NONCE", strings.ToLower(rand.Text()))...)
	require.NoError(t, os.Mkdir(p.dir, 0o755))
	p.write(files)
	return p
}

// commandLineProject is for what only the command line has, which a run on Dagger leaves to `make test`.
func commandLineProject(t *testing.T, files string) *project {
	t.Helper()
	if *onDagger {
		t.Skip("the command line alone has this")
	}
	return newProject(t, files)
}

func (p *project) write(files string) {
	p.t.Helper()
	for _, f := range txtar.Parse([]byte(p.words.Replace(files))).Files {
		p.put(f.Name, string(f.Data))
	}
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) put(name, content string) {
	p.t.Helper()
	require.NoError(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	require.NoError(p.t, os.WriteFile(p.path(name), []byte(content), 0o644))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func (p *project) edit(name, from, to string) {
	p.t.Helper()
	content := read(p.t, p.path(name))
	require.Contains(p.t, content, from)
	p.put(name, strings.Replace(content, from, to, 1))
}

type outcome struct {
	exit           int
	stdout, stderr string
}

func (o outcome) all() string { return o.stdout + o.stderr }

func (p *project) command(program string, args ...string) *exec.Cmd {
	// A call to an engine that is down would wait for ever.
	ctx, cancel := context.WithTimeout(p.t.Context(), 25*time.Minute)
	p.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, p.withEngine(program, args)...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), p.env...)
	return cmd
}

func (p *project) exec(program string, args ...string) outcome {
	p.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := p.command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(p.t, err)
	}
	require.NotContains(p.t, stderr.String(), "DATA RACE")
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// must runs a program that has to succeed.
func (p *project) must(program string, args ...string) string {
	p.t.Helper()
	o := p.exec(program, args...)
	require.Zero(p.t, o.exit, o.all())
	return o.stdout
}

var constructorFlags = strings.Fields("--file --platform --replace --build-arg --label --tag --caches --compression --locked --rebuild --keep-failed --allow --ca-bundle --ssh --registry-config --proxy " +
	"--since --baseline --annotation --source-annotations --buildkitd-config --unfold")

// call runs a Dagger function. Flags are written as --name=value, and those of the constructor may stand anywhere.
func (p *project) call(function string, args ...string) outcome {
	p.t.Helper()
	head, chain, tail := []string{"--silent", "-m", repository, "call", "--source=."}, []string{}, []string{function}
	for _, s := range p.servers {
		for _, address := range []string{s.address, s.inside()} {
			chain = append(chain, "with-service", "--address="+address, "--service=tcp://"+s.address)
		}
	}
	for _, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); {
		case slices.Contains(constructorFlags, name):
			head = append(head, arg)
		case name == "--secret":
			id, variable, _ := strings.Cut(strings.TrimPrefix(value, "id="), ",env=")
			chain = append(chain, "with-secret", "--name="+id, "--value=env:"+variable)
		default:
			tail = append(tail, arg)
		}
	}
	return p.exec("dagger", slices.Concat(head, chain, tail)...)
}

// do runs a command that has the same name at both doors. An argument that is no flag names an image.
func (p *project) do(command string, args ...string) outcome {
	p.t.Helper()
	args = slices.Clone(args)
	for i := range args {
		if args[i] = p.words.Replace(args[i]); p.dagger && !strings.HasPrefix(args[i], "-") {
			args[i] = "--images=" + args[i]
		}
	}
	if !p.dagger {
		if command == "run" || command == "publish" || command == "repro" {
			args = append(args, "--out", p.out)
		}
		return p.exec("layerproof", append([]string{command}, args...)...)
	}
	if command == "run" {
		return p.call("report", append(args, "export", "--path="+p.out, "--wipe")...)
	}
	return p.call(command, args...)
}

// exits checks an exit code. Dagger has only one for every failure.
func (p *project) exits(want int, o outcome) outcome {
	p.t.Helper()
	if p.dagger {
		want = min(want, 1)
	}
	require.Equal(p.t, want, o.exit, o.all())
	return o
}

func decode[T any](t *testing.T, data string) *T {
	t.Helper()
	var document T
	require.NoError(t, json.Unmarshal([]byte(data), &document), data)
	return &document
}

// result is a run's report, and all that it printed.
type result struct {
	*report.Run
	t       *testing.T
	printed string
}

// run builds the project, and requires the exit code that the command line would give.
func (p *project) run(want int, args ...string) result {
	p.t.Helper()
	o := p.do("run", args...)
	require.FileExists(p.t, filepath.Join(p.out, "report.json"), o.all())
	r := result{decode[report.Run](p.t, read(p.t, p.out, "report.json")), p.t, o.all()}
	if p.dagger {
		require.Zero(p.t, o.exit, o.all())
		o.exit, r.printed = exitcode.Exit(r.Run), r.printed+text.String(r.Run)
	}
	require.Equal(p.t, want, o.exit, r.printed)
	return r
}

// check is a run that must pass, and whose archives are not looked at. Dagger would keep several copies of each.
func (p *project) check() result {
	p.t.Helper()
	if !p.dagger {
		return p.run(0)
	}
	r := decode[report.Run](p.t, p.exits(0, p.call("check", "--format=json")).stdout)
	return result{r, p.t, text.String(r)}
}

func (r result) image(name string) report.Image {
	r.t.Helper()
	i := slices.IndexFunc(r.Images, func(img report.Image) bool { return img.Name == name })
	require.GreaterOrEqual(r.t, i, 0, "no image %s in\n%s", name, r.printed)
	return r.Images[i]
}

func (r result) step(name string, line int) report.Step {
	r.t.Helper()
	steps := r.image(name).Steps
	i := slices.IndexFunc(steps, func(s report.Step) bool { return s.Line == line })
	require.GreaterOrEqual(r.t, i, 0, "no step on line %d in\n%s", line, r.printed)
	return steps[i]
}

func openImage(t *testing.T, path string) *image.Image {
	t.Helper()
	local, err := oci.OpenLocal(t.Context(), path, "")
	require.NoError(t, err)
	t.Cleanup(func() { local.Close() })
	envelope, err := local.Select(nil)
	require.NoError(t, err)
	img, err := image.Scan(t.Context(), filepath.Base(path), envelope, index.Options{Sums: true})
	require.NoError(t, err)
	return img
}

func (p *project) archive(name string) string { return filepath.Join(p.out, "images", name+".tar") }

// file gives the content of a file in a built image.
func (p *project) file(name, path string) string {
	p.t.Helper()
	return fileOf(p.t, openImage(p.t, p.archive(name)), path)
}

func fileOf(t *testing.T, img *image.Image, path string) string {
	t.Helper()
	f, err := img.Tree().Stat(path)
	require.NoError(t, err, path)
	data, err := img.ReadFile(t.Context(), f)
	require.NoError(t, err)
	return string(data)
}
