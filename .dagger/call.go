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
	"github.com/layerproof/layerproof/internal/engine/dagger/spans"
	"github.com/layerproof/layerproof/internal/ondemand"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/pipeline"
)

// call is one call of a Dagger function. It has a folder of its own, into which it copies the arguments that are files,
// and the pipeline's options, which name them there.
type call struct {
	// ctx is for the call's own requests to Dagger, which the user does not see.
	ctx  context.Context
	home workdir
	dir  string
	opts pipeline.Options
	// writing says how a result is printed.
	writing module.Writer

	spans   spans.Tracer
	runtime *runtime
	engine  *daggerengine.Engine[*dagger.Directory]

	// files fetches the user's files as they are needed. userDir is the copy of the folder that the user's paths start
	// from, and sourceDir that of the project's folder. Both are empty in a call without a project.
	files              *ondemand.Source
	userDir, sourceDir string

	// err is the first failure. Once it is set, the methods do nothing, and runPipeline reports it. So a function can
	// take its arguments in one by one, and look for an error once.
	err error
}

// begin prepares a call that needs no project.
func (m *Layerproof) begin(ctx context.Context) *call {
	home, err := os.Getwd()
	c := &call{home: workdir(home), dir: filepath.Join(home, rand.Text()), files: &ondemand.Source{}, err: err}
	c.fail(os.Mkdir(c.dir, 0o700))

	c.spans = spans.New(Tracer())
	c.runtime = &runtime{home: c.home, spans: c.spans, ssh: m.SSH, services: map[string]runningService{}}
	c.ctx = c.spans.Backstage(ctx)
	c.engine = daggerengine.New(c.ctx, c.runtime, c.spans, c.dir)

	s := m.Settings
	standIns := c.side("stand-ins", m.StandIns)
	module.FetchImages(c.files, standIns, s.Replace, s.Since)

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
		Replace:     module.Locate(s.Replace, standIns),
		CacheDir:    filepath.Join(c.dir, "cache"),
		Progress:    os.Stderr,
	}
	c.opts.Environment = m.environment(c)
	m.addSettings(c)
	return c
}

// beginProject prepares a call on some images of the project.
func (m *Layerproof) beginProject(ctx context.Context, images []string) *call {
	c := m.begin(ctx)
	c.engine.Prestart()
	m.openSource(c)

	c.opts.File = filepath.Join(c.sourceDir, m.Settings.File)
	c.opts.Images = images
	module.FetchImages(c.files, c.sourceDir, c.opts.Replace)
	c.opts.Replace = module.Locate(c.opts.Replace, c.sourceDir)
	return c
}

// environment gives the pipeline Dagger as its engine, and the caller's secrets, credentials and services.
func (m *Layerproof) environment(c *call) *workspace.Environment {
	args := module.Arguments{
		Engine:         c.engine,
		Storage:        c.engine.Storage(),
		Source:         c.files,
		TraceChecks:    c.spans.Checks,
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
		endpoint, err := c.runtime.startService(c.ctx, named)
		c.fail(err)
		args.Endpoints[named.Address] = endpoint
	}

	env, err := args.Environment()
	c.fail(err)
	return env
}

func (c *call) fail(err error) { c.err = errors.Join(c.err, err) }

// folder copies a whole Directory to where Go code can read it, and gives its path.
func (c *call) folder(name string, d *dagger.Directory) string {
	if d == nil || c.err != nil {
		return ""
	}

	path := filepath.Join(c.dir, name)
	c.files.AddWhole(path)
	c.fail(os.Mkdir(path, 0o755))
	c.fail(c.engine.SaveFolder(c.ctx, d, path))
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
	c.files.AddWhole(filepath.Dir(path))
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
	return result, c.explain(result, err)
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
	if err := c.writing.Write(&out, format, document); err != nil {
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
