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
	"github.com/layerproof/layerproof/internal/engine"
	replay "github.com/layerproof/layerproof/internal/engine/dagger"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/pipeline"
)

// call is one function call's working folder, with the module's arguments turned into the pipeline's.
type call struct {
	ctx  context.Context
	dir  string
	opts pipeline.Options
	// err is the first failure. Once it is set, the methods do nothing.
	err error
}

func (c *call) fail(err error) { c.err = errors.Join(c.err, err) }

// folder brings a Directory to where Go code can read it.
func (c *call) folder(name string, d *dagger.Directory) string {
	if d == nil || c.err != nil {
		return ""
	}
	path := filepath.Join(c.dir, name)
	_, c.err = d.Export(c.ctx, path)
	return path
}

// file does so for a File, which keeps its name.
func (c *call) file(f *dagger.File) string {
	if f == nil || c.err != nil {
		return ""
	}
	name, err := f.Name(c.ctx)
	path := filepath.Join(c.dir, rand.Text(), name)
	if c.fail(err); c.err == nil {
		_, c.err = f.Export(c.ctx, path)
	}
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

// image gives the IMAGE for whichever one of the three was given.
func (c *call) image(names string, container *dagger.Container, archive *dagger.File, ref string) string {
	switch {
	case container != nil && archive == nil && ref == "":
		return c.file(container.AsTarball().WithName("container.tar"))
	case container == nil && archive != nil && ref == "":
		return c.file(archive)
	case container != nil || archive != nil || ref == "":
		c.fail(fmt.Errorf("give exactly one of %s", names))
	}
	return ref
}

func (c *call) off(setting string) bool {
	if setting != "on" && setting != "off" {
		c.fail(fmt.Errorf("the caches are on or off, not %q", setting))
	}
	return setting == "off"
}

// out gives the call an output folder.
func (c *call) out() string {
	c.opts.Out = filepath.Join(c.dir, "out")
	return c.opts.Out
}

// begin prepares a call that needs no project.
func (m *Layerproof) begin(ctx context.Context) *call {
	s, c := m.Settings, &call{ctx: ctx, dir: filepath.Join(home, rand.Text())}
	c.fail(os.Mkdir(c.dir, 0o700))
	c.opts = pipeline.Options{
		Platforms: s.Platforms, BuildArgs: s.BuildArgs, Labels: s.Labels, Tags: s.Tags, Vars: s.Vars, Allow: s.Allow,
		NoCaches: c.off(s.Caches), Locked: s.Locked, Rebuild: s.Rebuild, KeepFailed: s.KeepFailed, Compression: s.Compression,
		CABundle: c.file(m.CABundle), CacheDir: filepath.Join(c.dir, "cache"), Progress: os.Stderr,
	}
	c.opts.Replace = module.Locate(s.Replace, c.folder("stand-ins", m.StandIns))
	rt := &runtime{ssh: m.SSH, services: map[string]served{}}
	replayer := replay.New(ctx, rt, c.dir)
	given := module.Given{
		RegistryConfig: c.secret(m.RegistryConfig), CABundle: c.opts.CABundle, Proxy: s.Proxy, HasSSH: m.SSH != nil,
		Secrets: map[string][]byte{}, Endpoints: map[string]string{}, Engine: replayer, Storage: replayer.Storage(),
	}
	for _, secret := range m.Secrets {
		given.Secrets[secret.Name] = c.secret(secret.Value)
	}
	for _, named := range m.Services {
		endpoint, err := rt.serve(ctx, named)
		given.Endpoints[named.Address] = endpoint
		c.fail(err)
	}
	host, err := given.Host()
	c.fail(err)
	c.ctx = engine.WithHost(ctx, host)
	return c
}

// beginProject prepares a call on some images of the project.
func (m *Layerproof) beginProject(ctx context.Context, images []string) *call {
	c := m.begin(ctx)
	source, err := m.project(ctx)
	c.fail(err)
	dir := c.folder("source", source)
	c.opts.File, c.opts.Images, c.opts.Replace = filepath.Join(dir, m.Settings.File), images, module.Locate(c.opts.Replace, dir)
	return c
}

// do runs the pipeline unless the call has failed already.
func do[T any](c *call, work func() (T, error)) (result T, err error) {
	if c.err != nil {
		return result, c.err
	}
	if result, err = work(); err != nil {
		err = errors.New(strings.NewReplacer(c.dir+"/source/", "", c.dir+"/source", "the source", c.dir+"/", "").Replace(err.Error()))
	}
	return result, err
}

// judge runs the pipeline and renders its result. A result that would not exit with 0 on the command line is an error
// here, unless the call is lenient.
func judge[T any](c *call, format string, lenient bool, work func() (*T, error)) (string, error) {
	c.fail(output.Check(format, new(T)))
	document, err := do(c, work)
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

func workdir(path string, opts ...dagger.CurrentModuleWorkdirOpts) *dagger.Directory {
	return dag.CurrentModule().Workdir(relative(path), opts...)
}

func workfile(path string) *dagger.File { return dag.CurrentModule().WorkdirFile(relative(path)) }

// home is the module's working folder, the only place that the engine reads files from.
var home, _ = os.Getwd()

func relative(path string) string { return strings.TrimPrefix(path, home+"/") }

// output gives a call's output folder. It is read at once, since the working folder ends with the call.
func (c *call) output() (*dagger.Directory, error) {
	return workdir(c.opts.Out, dagger.CurrentModuleWorkdirOpts{Exclude: []string{".layerproof"}}).Sync(c.ctx)
}
