// Build Dockerfiles with caches on mounts, prove contracts on the images, and report time and bytes for each line.
//
// Layerproof takes a project of ordinary Dockerfiles, in which one image may be built on another without a registry.
// Start with `dagger call --source . check`.
package main

import (
	"context"
	"errors"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	_ "github.com/layerproof/layerproof/internal/helper/builtin" // this program is also the helper that runs in containers
	"github.com/layerproof/layerproof/internal/project"
)

// Layerproof is a project and its settings.
type Layerproof struct {
	// +private
	Workspace *dagger.Workspace
	// +private
	Source *dagger.Directory
	// +private
	Settings Settings
	// +private
	StandIns *dagger.Directory
	// +private
	CABundle *dagger.File
	// +private
	SSH *dagger.Socket
	// +private
	RegistryConfig *dagger.Secret
	// +private
	Secrets []NamedSecret
	// +private
	Services []NamedService
}

// Settings are the constructor's plain arguments.
type Settings struct {
	File, Caches, Compression                                string
	Platforms, Replace, BuildArgs, Labels, Tags, Vars, Allow []string
	Proxy                                                    []string
	Locked, Rebuild, KeepFailed                              bool
}

// NamedSecret is a secret and the id that Dockerfiles know it by.
type NamedSecret struct {
	Name  string
	Value *dagger.Secret
}

// NamedService is a service and the address that it stands at.
type NamedService struct {
	Address string
	Service *dagger.Service
}

// New takes the project and the settings that every function shares.
func New(
	// The caller's workspace, which Dagger fills in.
	// +optional
	ws *dagger.Workspace,
	// The project's folder. The default is the caller's workspace, or its images/ if only that has a project file.
	// +optional
	source *dagger.Directory,
	// The project file, within the source. The default is layerproof.yaml, or else a lone Dockerfile.
	// +optional
	file string,
	// The platforms to build for, such as linux/arm64.
	// +optional
	platform []string,
	// Stand something in for a reference, as REF=IMAGE. IMAGE is an image of the project, a path in the stand-ins or in
	// the source, or another reference.
	// +optional
	replace []string,
	// A folder of image archives and build contexts for replace to name.
	// +optional
	standIns *dagger.Directory,
	// Build arguments, as [NAME:]KEY=VALUE.
	// +optional
	buildArg []string,
	// Labels, as [NAME:]KEY=VALUE.
	// +optional
	label []string,
	// Tags for the archives, which publish pushes too, as [NAME=]REF.
	// +optional
	tag []string,
	// Variables for contracts, as KEY=VALUE.
	// +optional
	vars []string,
	// Whether package managers' caches go on mounts: on or off.
	// +default="on"
	caches string,
	// The format of new layers: gzip or zstd.
	// +default="gzip"
	compression string,
	// Refuse an outside image that the lock file does not pin.
	// +optional
	locked bool,
	// Build a base even if its published copy is current, and run each step that mounts a secret again.
	// +optional
	rebuild bool,
	// Put a failed image into the report, as it stood before the step that failed.
	// +optional
	keepFailed bool,
	// Entitlements: security.insecure.
	// +optional
	allow []string,
	// Proxy variables for RUN steps, as HTTPS_PROXY=URL. The default is those of the engine.
	// +optional
	proxy []string,
	// Certificates for RUN steps and registries to trust. They do not reach the image.
	// +optional
	caBundle *dagger.File,
	// An SSH agent for RUN --mount=type=ssh and for git sources.
	// +optional
	ssh *dagger.Socket,
	// The content of Docker's config.json, with the credentials for registries.
	// +optional
	registryConfig *dagger.Secret,
) *Layerproof {
	return &Layerproof{
		Workspace:      ws,
		Source:         source,
		StandIns:       standIns,
		CABundle:       caBundle,
		SSH:            ssh,
		RegistryConfig: registryConfig,
		Settings: Settings{
			File:        file,
			Caches:      caches,
			Compression: compression,
			Platforms:   platform,
			Replace:     replace,
			BuildArgs:   buildArg,
			Labels:      label,
			Tags:        tag,
			Vars:        vars,
			Allow:       allow,
			Proxy:       proxy,
			Locked:      locked,
			Rebuild:     rebuild,
			KeepFailed:  keepFailed,
		},
	}
}

// WithSecret gives RUN steps a secret.
func (m *Layerproof) WithSecret(
	// The id that the Dockerfile mounts, or the variable that the project file names for it.
	name string,
	value *dagger.Secret,
) *Layerproof {
	m.Secrets = append(m.Secrets, NamedSecret{Name: name, Value: value})
	return m
}

// WithService puts a service, such as a registry, at an address. Registries and ADD reach it there, and so do RUN steps
// and probes unless the address is on loopback.
func (m *Layerproof) WithService(
	// HOST:PORT, such as localhost:5000.
	address string,
	service *dagger.Service,
) *Layerproof {
	m.Services = append(m.Services, NamedService{Address: address, Service: service})
	return m
}

// project gives the source. Without one it looks in the caller's workspace and never in this module's, so that nobody
// gets a verdict on images that are not theirs.
func (m *Layerproof) project(ctx context.Context) (*dagger.Directory, error) {
	if m.Source != nil {
		return m.Source, nil
	}
	if m.Workspace == nil {
		return nil, errors.New("no project was given; name its folder with --source")
	}

	nested := "images/" + project.DefaultFile
	candidates := m.Workspace.Directory(".", dagger.WorkspaceDirectoryOpts{Include: []string{project.DefaultFile, nested}})
	found, err := candidates.Glob(ctx, "**/"+project.DefaultFile)
	if err != nil {
		return nil, err
	}

	if m.Settings.File == "" && len(found) == 1 && found[0] == nested {
		return m.Workspace.Directory("images"), nil
	}
	return m.Workspace.Directory("."), nil
}
