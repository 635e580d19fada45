package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/exitcode"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/build/workspace"
	daggerengine "github.com/layerproof/layerproof/internal/engine/dagger"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/pipeline"
)

// call is one call of a Dagger function. It has a folder of its own, into which it copies the arguments that are files,
// and the pipeline's options, which name them there.
type call struct {
	ctx  context.Context
	home workdir
	dir  string
	opts pipeline.Options
	// err is the first failure. Once it is set, the methods do nothing, and runPipeline reports it. So a function can
	// take its arguments in one by one, and look for an error once.
	err error
}

// begin prepares a call that needs no project.
func (m *Layerproof) begin(ctx context.Context) *call {
	home, err := os.Getwd()
	c := &call{ctx: ctx, home: workdir(home), dir: filepath.Join(home, rand.Text()), err: err}
	c.fail(os.Mkdir(c.dir, 0o700))

	s := m.Settings
	c.opts = pipeline.Options{
		Platforms:   s.Platforms,
		BuildArgs:   s.BuildArgs,
		Labels:      s.Labels,
		Tags:        s.Tags,
		Vars:        s.Vars,
		Allow:       s.Allow,
		NoCaches:    c.isOff(s.Caches),
		Locked:      s.Locked,
		Rebuild:     s.Rebuild,
		KeepFailed:  s.KeepFailed,
		Compression: s.Compression,
		CABundle:    c.file(m.CABundle),
		Replace:     module.Locate(s.Replace, c.folder("stand-ins", m.StandIns)),
		CacheDir:    filepath.Join(c.dir, "cache"),
		Progress:    os.Stderr,
	}
	c.opts.Environment = m.environment(c)
	return c
}

// beginProject prepares a call on some images of the project.
func (m *Layerproof) beginProject(ctx context.Context, images []string) *call {
	c := m.begin(ctx)
	source, err := m.project(ctx)
	c.fail(err)

	dir := c.folder(sourceFolder, source)
	c.opts.File = filepath.Join(dir, m.Settings.File)
	c.opts.Images = images
	c.opts.Replace = module.Locate(c.opts.Replace, dir)
	return c
}

// sourceFolder is where the project is, within a call's folder.
const sourceFolder = "source"

// environment gives the pipeline Dagger as its engine, and the caller's secrets, credentials and services.
func (m *Layerproof) environment(c *call) *workspace.Environment {
	rt := &runtime{home: c.home, ssh: m.SSH, services: map[string]runningService{}}
	onDagger := daggerengine.New(c.ctx, rt, c.dir)

	args := module.Arguments{
		Engine:         onDagger,
		Storage:        onDagger.Storage(),
		RegistryConfig: c.secret(m.RegistryConfig),
		CABundle:       c.opts.CABundle,
		Proxy:          m.Settings.Proxy,
		HasSSH:         m.SSH != nil,
		Secrets:        map[string][]byte{},
		Endpoints:      map[string]string{},
	}
	for _, secret := range m.Secrets {
		args.Secrets[secret.Name] = c.secret(secret.Value)
	}
	for _, named := range m.Services {
		endpoint, err := rt.startService(c.ctx, named)
		c.fail(err)
		args.Endpoints[named.Address] = endpoint
	}

	env, err := args.Environment()
	c.fail(err)
	return env
}

func (c *call) fail(err error) { c.err = errors.Join(c.err, err) }

// folder copies a Directory to where Go code can read it, and gives its path.
func (c *call) folder(name string, d *dagger.Directory) string {
	if d == nil || c.err != nil {
		return ""
	}

	path := filepath.Join(c.dir, name)
	_, c.err = d.Export(c.ctx, path)
	return path
}

// file does so for a File. It keeps its name, which reports show, and so gets a folder to itself.
func (c *call) file(f *dagger.File) string {
	if f == nil || c.err != nil {
		return ""
	}

	name, err := f.Name(c.ctx)
	if err != nil {
		c.fail(err)
		return ""
	}

	path := filepath.Join(c.dir, rand.Text(), name)
	_, c.err = f.Export(c.ctx, path)
	return path
}

func (c *call) secret(s *dagger.Secret) []byte {
	if s == nil || c.err != nil {
		return nil
	}

	value, err := s.Plaintext(c.ctx)
	c.fail(err)
	return []byte(value)
}

// image gives the IMAGE for whichever one of the three was given. flags names them, for the error.
func (c *call) image(flags string, container *dagger.Container, archive *dagger.File, ref string) string {
	switch {
	case container != nil && archive == nil && ref == "":
		return c.file(container.AsTarball().WithName("container.tar"))
	case container == nil && archive != nil && ref == "":
		return c.file(archive)
	case container == nil && archive == nil && ref != "":
		return ref
	default:
		c.fail(fmt.Errorf("give exactly one of %s", flags))
		return ""
	}
}

// isOff reads a setting of the caches.
func (c *call) isOff(setting string) bool {
	if setting != "on" && setting != "off" {
		c.fail(fmt.Errorf("the caches are on or off, not %q", setting))
	}
	return setting == "off"
}

// addOutput gives the call an output folder.
func (c *call) addOutput() { c.opts.Out = filepath.Join(c.dir, "out") }

// output gives the output folder. It is read at once, since the working folder ends with the call.
func (c *call) output() (*dagger.Directory, error) {
	opts := dagger.CurrentModuleWorkdirOpts{Exclude: []string{".layerproof"}}
	return c.home.directory(c.opts.Out, opts).Sync(c.ctx)
}

// runPipeline runs a command unless the call has failed already. Its error has no path of the call's folder, which the
// user has never seen.
func runPipeline[T any](c *call, command func() (T, error)) (result T, err error) {
	if c.err != nil {
		return result, c.err
	}

	result, err = command()
	if err != nil {
		source := filepath.Join(c.dir, sourceFolder)
		shorten := strings.NewReplacer(source+"/", "", source, "the source", c.dir+"/", "")
		return result, errors.New(shorten.Replace(err.Error()))
	}
	return result, nil
}

// runAndRender runs a command and renders its result. A result that would not exit with 0 on the command line is an
// error here, unless the call is lenient.
func runAndRender[T any](c *call, format string, lenient bool, command func() (*T, error)) (string, error) {
	c.fail(output.Check(format, new(T)))
	document, err := runPipeline(c, command)
	if err != nil {
		return "", err
	}

	var out strings.Builder
	if err := output.Write(&out, format, document); err != nil {
		return "", err
	}
	if !lenient && exitcode.Exit(document) != exitcode.Holds {
		return "", errors.New(out.String())
	}
	return out.String(), nil
}

// workdir is the module's working folder, the only place that the engine reads files from.
type workdir string

func (w workdir) directory(path string, opts dagger.CurrentModuleWorkdirOpts) *dagger.Directory {
	return dag.CurrentModule().Workdir(w.relative(path), opts)
}

func (w workdir) file(path string) *dagger.File {
	return dag.CurrentModule().WorkdirFile(w.relative(path))
}

func (w workdir) relative(path string) string { return strings.TrimPrefix(path, string(w)+"/") }
