package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/project"
)

// These functions are cached for the session alone, since their results hold handles that end with it.

// NamedSecret is a secret and the id that Dockerfiles know it by.
type NamedSecret struct {
	Name  string
	Value *dagger.Secret
}

// WithSecret gives RUN steps a secret.
// +cache="session"
func (m *Layerproof) WithSecret(
	// The id that the Dockerfile mounts, or the variable that the project file names for it.
	name string,
	// The secret, such as env:TOKEN or file:PATH.
	value *dagger.Secret,
) *Layerproof {
	m.Secrets = append(m.Secrets, NamedSecret{Name: name, Value: value})
	return m
}

// NamedService is a service and the address that it stands at.
type NamedService struct {
	Address string
	Service *dagger.Service
}

// WithService puts a service, such as a registry, at an address.
//
// Registries and ADD reach it there, and so do RUN steps and probes unless the address is on loopback.
// +cache="session"
func (m *Layerproof) WithService(
	// HOST:PORT, such as localhost:5000.
	address string,
	// The service, such as tcp://localhost:5000 for a server on your machine.
	service *dagger.Service,
) *Layerproof {
	m.Services = append(m.Services, NamedService{Address: address, Service: service})
	return m
}

// RegistryLogin is a registry and the account to use there.
type RegistryLogin struct {
	Registry, Username string
	Secret             *dagger.Secret
}

// WithRegistryAuth gives the credentials for pulling from a registry and pushing to it.
// +cache="session"
func (m *Layerproof) WithRegistryAuth(
	// The registry, or an image in it, such as registry.example/team/web:1.
	address string,
	// The account's name.
	username string,
	// The account's password or token.
	secret *dagger.Secret,
) (*Layerproof, error) {
	registry, err := module.RegistryOf(address)
	if err != nil {
		return nil, err
	}

	m.Logins = append(m.Logins, RegistryLogin{Registry: registry, Username: username, Secret: secret})
	return m, nil
}

// Checkout says where the project's files came from.
type Checkout struct {
	Repository, Commit string
	Dirty              *bool
}

// WithCheckout says which commit is being built, for the provenance that publish attaches.
// +cache="session"
func (m *Layerproof) WithCheckout(
	// The commit's id.
	commit string,
	// The repository's address. Credentials in it are left out of every result.
	// +optional
	repository string,
	// Whether the files differ from the commit's. Without this, the provenance says that it is not known.
	// +optional
	dirty *bool,
) *Layerproof {
	m.Checkout = Checkout{Repository: repository, Commit: commit, Dirty: dirty}
	return m
}

// GivenBase is a Container, as an archive, and the reference that it stands for.
type GivenBase struct {
	Ref     string
	Archive *dagger.File
}

// WithBase makes a Container the image that a FROM or a COPY --from names.
// +cache="session"
func (m *Layerproof) WithBase(
	// The name in the Dockerfile, such as base or debian:trixie-slim.
	ref string,
	// The image to use for it.
	container *dagger.Container,
	// The same image for other platforms.
	// +optional
	platformVariants []*dagger.Container,
) (*Layerproof, error) {
	if err := module.CheckBaseRef(ref); err != nil {
		return nil, err
	}

	archive := container.AsTarball(dagger.ContainerAsTarballOpts{PlatformVariants: platformVariants})
	m.Bases = append(m.Bases, GivenBase{Ref: ref, Archive: archive})
	return m, nil
}

// GivenImage has the fields of module.GivenImage. Dagger stores only types of this package.
type GivenImage struct {
	Name                     string
	Target                   string
	Dockerfile, ContractPath string
	ContractName             string
	Prune                    bool
	Layers                   string
}

// WithImage adds an image to build, in place of a project file.
//
// A FROM may name another image that was added this way.
// +cache="session"
func (m *Layerproof) WithImage(
	ctx context.Context,
	// The build context.
	context *dagger.Directory,
	// What reports and other Dockerfiles call the image.
	// +default="app"
	name string,
	// The Dockerfile's path within the context.
	// +default="Dockerfile"
	dockerfile string,
	// The stage to build. The default is the last.
	// +optional
	target string,
	// The contract that the image must meet.
	// +optional
	contract *dagger.File,
	// The contract's path within the context instead, for one that includes other files.
	// +optional
	contractPath string,
	// Drop what later layers hide from the image's own layers.
	// +optional
	prune bool,
	// How the image's own files are split into layers.
	// +default="as-built"
	layers Layering,
) (*Layerproof, error) {
	if len(m.Images) == 0 && (m.Source != nil || m.Settings.File != "") {
		return nil, errors.New("with-image takes the place of a project; drop --source and --file, or add the image to the project file")
	}

	given := module.GivenImage{Name: name, Target: target, Dockerfile: dockerfile, ContractPath: contractPath, Prune: prune, Layers: string(layers)}
	if contract != nil {
		var err error
		given.ContractName, err = contract.Name(ctx)
		if err != nil {
			return nil, err
		}
	}

	if err := given.Check(m.givenImages()); err != nil {
		return nil, err
	}
	if err := errors.Join(requireFile(ctx, context, "--dockerfile", dockerfile), requireFile(ctx, context, "--contract-path", contractPath)); err != nil {
		return nil, err
	}
	return m, m.addImage(given, context, contract)
}

// addImage puts an image into the project that stands in for a source.
func (m *Layerproof) addImage(given module.GivenImage, buildContext *dagger.Directory, contract *dagger.File) error {
	m.Images = append(m.Images, GivenImage(given))
	projectFile, err := module.ProjectFile(m.givenImages())
	if err != nil {
		return err
	}

	source := m.Source
	if source == nil {
		source = dag.Directory()
	}
	source = source.WithDirectory(given.Name, buildContext).WithNewFile(project.DefaultFile, projectFile)
	if contract != nil {
		source = source.WithFile(given.Contract(), contract)
	}

	m.Source = source
	m.Workspace = nil
	m.WorkspaceClient = ""
	return nil
}

func (m *Layerproof) givenImages() []module.GivenImage {
	var images []module.GivenImage
	for _, img := range m.Images {
		images = append(images, module.GivenImage(img))
	}
	return images
}

// requireFile refuses a path that a context lacks. The empty path is one that was not given.
func requireFile(ctx context.Context, buildContext *dagger.Directory, flag, path string) error {
	if path == "" {
		return nil
	}

	exists, err := buildContext.Exists(ctx, path)
	if err != nil || exists {
		return err
	}
	return fmt.Errorf("with-image: the context has no %s; give %s as a path within --context", path, flag)
}
