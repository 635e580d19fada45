package main

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"path"
	"sync"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	daggerengine "github.com/layerproof/layerproof/internal/engine/dagger"
	"github.com/layerproof/layerproof/internal/engine/dagger/spans"
)

// runtime translates the operations that internal/engine/dagger asks for into Dagger's own, one for one.
type runtime struct {
	home  workdir
	spans spans.Tracer
	ssh   *dagger.Socket
	// services are the caller's, by the address that each stands at.
	services map[string]runningService
	// cacheService keeps Layerproof's cache on a cache volume, which the module's own container cannot mount.
	cacheService *dagger.Service
	// containers has a func() (*dagger.Container, error) for each set of mounts that many execs share.
	containers sync.Map
}

type runningService struct {
	service  *dagger.Service
	endpoint string
}

var _ daggerengine.Runtime[*dagger.Directory] = (*runtime)(nil)

// startService starts a service, and gives the address at which the module reaches it. Steps find it by its host name. A binding
// would become part of their cache keys, and a service on the caller's machine is a new one in each session.
func (r *runtime) startService(ctx context.Context, named NamedService) (string, error) {
	service := named.Service
	if host, _, _ := net.SplitHostPort(named.Address); host != "localhost" && net.ParseIP(host) == nil {
		service = service.WithHostname(host)
	}

	service, err := service.Start(ctx)
	if err != nil {
		return "", err
	}

	endpoint, err := service.Endpoint(ctx)
	r.services[named.Address] = runningService{service: service, endpoint: endpoint}
	return endpoint, err
}

// reach points a URL at the service that stands at its address, if one does.
func (r *runtime) reach(location string) (string, *dagger.Service) {
	u, err := url.Parse(location)
	if err != nil {
		return location, nil
	}
	s, ok := r.services[u.Host]
	if !ok {
		return location, nil
	}

	u.Host = s.endpoint
	return u.String(), s.service
}

func (*runtime) Platform(ctx context.Context) (string, error) {
	platform, err := dag.DefaultPlatform(ctx)
	return string(platform), err
}

func (*runtime) Empty() *dagger.Directory { return dag.Directory() }

func (*runtime) NewFile(path, content string, mode int) *dagger.Directory {
	return dag.Directory().WithNewFile(path, content, dagger.DirectoryWithNewFileOpts{Permissions: mode})
}

func (*runtime) NewFolder(path string, mode int) *dagger.Directory {
	return dag.Directory().WithNewDirectory(path, dagger.DirectoryWithNewDirectoryOpts{Permissions: mode})
}

func (r *runtime) Upload(dir string, include, exclude []string) *dagger.Directory {
	return r.home.directory(dir, dagger.CurrentModuleWorkdirOpts{Include: include, Exclude: exclude})
}

func (*runtime) Filter(d *dagger.Directory, include []string) *dagger.Directory {
	return d.Filter(dagger.DirectoryFilterOpts{Include: include})
}

func (r *runtime) Import(archive, platform string) *dagger.Directory {
	return dag.Container(dagger.ContainerOpts{Platform: dagger.Platform(platform)}).Import(r.home.file(archive)).Rootfs()
}

func (r *runtime) Download(location, name, checksum string) *dagger.Directory {
	location, service := r.reach(location)
	file := dag.HTTP(location, dagger.HTTPOpts{Name: name, Checksum: checksum, ExperimentalServiceHost: service})
	return dag.Directory().WithFile(name, file)
}

func (r *runtime) Clone(ctx context.Context, location, ref, subdir string, keepGitDir bool) (*dagger.Directory, string, error) {
	location, service := r.reach(location)
	repository := dag.Git(location, dagger.GitOpts{SSHAuthSocket: r.ssh, ExperimentalServiceHost: service})
	revision := repository.Head()
	if ref != "" {
		revision = repository.Ref(ref)
	}

	commit, err := revision.Commit(ctx)
	tree := revision.Tree(dagger.GitRefTreeOpts{DiscardGitDir: !keepGitDir})
	return tree.Directory(path.Join("/", subdir)), commit, err
}

func (*runtime) Sync(ctx context.Context, d *dagger.Directory) (*dagger.Directory, error) {
	return d.Sync(ctx)
}

// sharedContainer gives a container with the mounts that many execs share. It is made once for each set of them.
func (r *runtime) sharedContainer(ctx context.Context, mounts []daggerengine.Mount[*dagger.Directory]) (*dagger.Container, error) {
	// Other builds may be waiting for it, so the end of this one must not end it.
	ctx = context.WithoutCancel(ctx)
	create := func() (*dagger.Container, error) {
		c, err := r.mountAll(ctx, dag.Container(), mounts)
		if err != nil {
			return nil, err
		}
		return c.Sync(ctx)
	}

	once, _ := r.containers.LoadOrStore(fmt.Sprint(mounts), sync.OnceValues(create))
	return once.(func() (*dagger.Container, error))()
}

// container gives all of an exec but its command.
func (r *runtime) container(ctx context.Context, e daggerengine.Exec[*dagger.Directory]) (*dagger.Container, error) {
	c, err := r.sharedContainer(ctx, e.Standing)
	if err != nil {
		return nil, err
	}
	c, err = r.mountAll(ctx, c.WithRootfs(e.Root), e.Mounts)
	if err != nil {
		return nil, err
	}

	for _, v := range e.Volatile {
		c = c.WithVolatileVariable(v.Name, v.Value)
	}
	for _, v := range e.SecretEnv {
		c = c.WithSecretVariable(v.Name, dag.SetSecret(v.ID, v.Value))
	}
	if e.User != "" {
		c = c.WithUser(e.User)
	}
	if e.Dir != "" && e.Dir != "/" {
		c = c.WithWorkdir(e.Dir)
	}
	return c, nil
}

func (r *runtime) Exec(ctx context.Context, e daggerengine.Exec[*dagger.Directory]) (*dagger.Directory, string, error) {
	hidden, end := r.spans.Hide(ctx, "prepare the container")
	defer end()

	c, err := r.container(hidden, e)
	if err != nil {
		return nil, "", err
	}

	opts := dagger.ContainerWithExecOpts{Stdin: e.Stdin, Expect: dagger.ReturnTypeAny, NoInit: true, InsecureRootCapabilities: e.Privileged}
	if e.MustSucceed {
		opts.Expect = dagger.ReturnTypeSuccess
	}

	if e.Shown {
		c, err = showExec(ctx, hidden, c, e.Args, opts)
	} else {
		c = c.WithExec(e.Args, opts)
	}
	if err != nil {
		return nil, "", err
	}

	output, err := c.CombinedOutput(hidden)
	if e.Result == "/" {
		return c.Rootfs(), output, err
	}
	return c.Directory(e.Result), output, err
}

// showExec runs a command in a request of its own, since Dagger shows each call that a request has.
func showExec(shown, hidden context.Context, c *dagger.Container, args []string, opts dagger.ContainerWithExecOpts) (*dagger.Container, error) {
	c, err := c.Sync(hidden)
	if err != nil {
		return nil, err
	}
	return c.WithExec(args, opts).Sync(shown)
}

func (r *runtime) mountAll(ctx context.Context, c *dagger.Container, mounts []daggerengine.Mount[*dagger.Directory]) (*dagger.Container, error) {
	for _, m := range mounts {
		var err error
		c, err = r.mount(ctx, c, m)
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (r *runtime) mount(ctx context.Context, c *dagger.Container, m daggerengine.Mount[*dagger.Directory]) (*dagger.Container, error) {
	var source *dagger.Directory
	if m.Source != nil {
		source = *m.Source
		if m.Selector != "" {
			source = source.Directory(m.Selector)
		}
	}

	switch m.Type {
	case pb.MountType_TMPFS:
		return c.WithMountedTemp(m.Dest, dagger.ContainerWithMountedTempOpts{Size: m.Size}), nil
	case pb.MountType_SECRET:
		return c.WithMountedSecret(m.Dest, dag.SetSecret(m.ID, m.Secret), dagger.ContainerWithMountedSecretOpts{Owner: m.Owner, Mode: m.Mode}), nil
	case pb.MountType_SSH:
		if r.ssh == nil {
			return c, nil
		}
		return c.WithUnixSocket(m.Dest, r.ssh, dagger.ContainerWithUnixSocketOpts{Owner: m.Owner}), nil
	case pb.MountType_CACHE:
		sharing := dagger.CacheSharingModeShared
		if m.Locked {
			sharing = dagger.CacheSharingModeLocked
		}
		return c.WithMountedCache(m.Dest, dag.CacheVolume(m.ID), dagger.ContainerWithMountedCacheOpts{Source: source, Sharing: sharing}), nil
	}

	// What is left is a bind mount. Dagger has one call for a file, and another for a folder.
	if m.Selector != "" {
		isFolder, err := (*m.Source).Exists(ctx, m.Selector, dagger.DirectoryExistsOpts{ExpectedType: dagger.ExistsTypeDirectoryType})
		if err != nil || !isFolder {
			return c.WithMountedFile(m.Dest, (*m.Source).File(m.Selector)), err
		}
	}
	return c.WithMountedDirectory(m.Dest, source, dagger.ContainerWithMountedDirectoryOpts{ReadOnly: m.ReadOnly}), nil
}

func (*runtime) SaveFile(ctx context.Context, d *dagger.Directory, name, path string) error {
	_, err := d.File(name).Export(ctx, path)
	return err
}

func (*runtime) Count(ctx context.Context, d *dagger.Directory) (int, error) {
	entries, err := d.Glob(ctx, "**")
	return len(entries), err
}

func (*runtime) SaveFolder(ctx context.Context, d *dagger.Directory, path string) error {
	_, err := d.Export(ctx, path)
	return err
}

func (r *runtime) Serve(ctx context.Context, e daggerengine.Exec[*dagger.Directory], port int) (string, error) {
	c, err := r.container(ctx, e)
	if err != nil {
		return "", err
	}

	// The client asks whether it is ready, and sooner than Dagger would.
	c = c.WithExposedPort(port, dagger.ContainerWithExposedPortOpts{ExperimentalSkipHealthcheck: true})
	r.cacheService, err = c.AsService(dagger.ContainerAsServiceOpts{Args: e.Args}).Start(ctx)
	if err != nil {
		return "", err
	}
	return r.cacheService.Endpoint(ctx)
}

func (r *runtime) Push(ctx context.Context, d *dagger.Directory, reference string) error {
	_, err := dag.Container().WithRootfs(d).Publish(ctx, reference, dagger.ContainerPublishOpts{
		RegistryService: r.cacheService, ForcedCompression: dagger.ImageLayerCompressionUncompressed,
	})
	return err
}
