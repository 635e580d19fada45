// Layerproof builds Dockerfiles, proves contracts on the images, and reports time and bytes for each line.
//
// It takes a project of ordinary Dockerfiles, in which one image may be built on another without a registry.
// Start with `dagger call --source . check`.
package main

import (
	"context"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
	_ "github.com/layerproof/layerproof/internal/helper/builtin" // this program is also the helper that runs in containers
)

// Layerproof is a project and its settings.
type Layerproof struct {
	// +private
	Workspace *dagger.Workspace
	// +private
	WorkspaceClient string
	// +private
	Source *dagger.Directory
	// +private
	Settings Settings
	// +private
	StandIns *dagger.Directory
	// +private
	CABundle *dagger.File
	// +private
	Baseline *dagger.File
	// +private
	BuildkitdConfig *dagger.File
	// +private
	SSH *dagger.Socket
	// +private
	RegistryConfig *dagger.Secret
	// +private
	Secrets []NamedSecret
	// +private
	Services []NamedService
	// +private
	Bases []GivenBase
	// +private
	Images []GivenImage
	// +private
	Logins []RegistryLogin
	// +private
	Checkout Checkout
}

// Settings are the constructor's plain arguments.
type Settings struct {
	File, Caches, Compression                                string
	Platforms, Replace, BuildArgs, Labels, Tags, Vars, Allow []string
	Proxy, Since, Annotations                                []string
	Locked, Rebuild, KeepFailed, SourceAnnotations, Unfold   bool
}

// New takes the project and the settings that every function shares.
// +cache="session"
func New(
	ctx context.Context,
	// The caller's workspace, which Dagger fills in. From Dagger 1.0 on, another module has to pass it.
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
	// The release that users already have, as [NAME=]IMAGE. IMAGE is a reference, or a path in the stand-ins.
	// +optional
	since []string,
	// The report.json of an earlier run, to say why each step ran again.
	// +optional
	baseline *dagger.File,
	// Annotations for the manifests and their index, as [NAME:]KEY=VALUE.
	// +optional
	annotation []string,
	// Annotate each image with the repository and the commit that with-checkout gives.
	// +optional
	sourceAnnotations bool,
	// A buildkitd.toml, with mirrors and settings for registries. Give certificates as --ca-bundle.
	// +optional
	buildkitdConfig *dagger.File,
	// Show cached steps, passing checks and whole lists in reports, as the command line's --verbose does.
	// +optional
	unfold bool,
) (*Layerproof, error) {
	m := &Layerproof{
		Source:          source,
		StandIns:        standIns,
		CABundle:        caBundle,
		SSH:             ssh,
		RegistryConfig:  registryConfig,
		Baseline:        baseline,
		BuildkitdConfig: buildkitdConfig,
		Settings: Settings{
			File:              file,
			Caches:            caches,
			Compression:       compression,
			Platforms:         platform,
			Replace:           replace,
			BuildArgs:         buildArg,
			Labels:            label,
			Tags:              tag,
			Vars:              vars,
			Allow:             allow,
			Proxy:             proxy,
			Since:             since,
			Annotations:       annotation,
			SourceAnnotations: sourceAnnotations,
			Unfold:            unfold,
			Locked:            locked,
			Rebuild:           rebuild,
			KeepFailed:        keepFailed,
		},
	}
	if ws == nil {
		return m, nil
	}
	return m, m.keepWorkspace(ctx, ws)
}
