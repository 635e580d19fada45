package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	resolver "github.com/moby/buildkit/util/resolver/config"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/opencontainers/go-digest"
	"github.com/pelletier/go-toml/v2"

	"github.com/layerproof/layerproof/internal/engine/buildkit"
)

// label marks our containers and volumes.
const label = "dev.layerproof.buildkit"

// Paths within the container.
const (
	stateDir   = "/var/lib/buildkit"
	socket     = "/run/buildkit/buildkitd.sock" // where buildctl looks
	configPath = "/etc/buildkit/layerproof.toml"
	bundlePath = "/etc/ssl/certs/layerproof.pem" // Go trusts every file in that folder
)

// spec is all that a BuildKit container is made from.
type spec struct {
	// name has a hash of the rest. Other settings so get a container of their own, and none is replaced under a build.
	name   string
	config *container.Config
	host   *container.HostConfig
	// files is a tar archive, to be unpacked at its root.
	files []byte
}

func (c *Client) newSpec(dockerHost string, wanted buildkit.Container) (*spec, error) {
	files, err := c.containerFiles(wanted.ConfigFile)
	if err != nil {
		return nil, err
	}

	labels := map[string]string{label: ""}
	s := &spec{
		files: files,
		config: &container.Config{
			Image:      c.opts.Image,
			Cmd:        append([]string{"--config", configPath, "--root", stateDir, "--addr", "unix://" + socket}, wanted.Args...),
			Env:        append(c.proxyVariables(dockerHost), wanted.Env...),
			WorkingDir: "/",
			Labels:     labels,
		},
		host: &container.HostConfig{
			Privileged:  true,
			UsernsMode:  "host", // a Docker that remaps users has no privileged containers otherwise
			Init:        new(true),
			NetworkMode: container.NetworkMode(c.opts.Network),
		},
	}

	// Not the whole configs, whose JSON may change with the library.
	settings, err := json.Marshal([]any{s.config.Image, s.config.Cmd, s.config.Env, s.host.NetworkMode, files})
	if err != nil {
		return nil, err
	}
	s.name = "layerproof-buildkit-" + digest.FromBytes(settings).Encoded()[:12]

	// The cache is on a volume of the same name, so that it outlasts `docker container prune`.
	s.host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: s.name, Target: stateDir, VolumeOptions: &mount.VolumeOptions{Labels: labels}}}
	return s, nil
}

// proxyVariables gives the user's proxies, or else those that Docker's config.json has for every container.
func (c *Client) proxyVariables(dockerHost string) []string {
	given := map[string]*string{}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY"} {
		if value := c.opts.Proxy(name); value != "" {
			given[name] = &value
			given[strings.ToLower(name)] = &value
		}
	}

	var variables []string
	for name, value := range c.config().ParseProxyConfig(dockerHost, given) {
		variables = append(variables, name+"="+*value)
	}
	slices.Sort(variables)
	return variables
}

// containerFiles packs the daemon's config and the certificates that it names. Each of those keeps its path, so that the
// config need not be rewritten.
func (c *Client) containerFiles(configFile string) ([]byte, error) {
	sources := map[string]string{configPath: cmp.Or(configFile, os.DevNull)}
	if c.opts.CABundle != "" {
		sources[bundlePath] = c.opts.CABundle
	}

	certificates, err := certificatesIn(sources[configPath])
	if err != nil {
		return nil, fmt.Errorf("--buildkitd-config %s: %w", configFile, err)
	}
	for _, name := range certificates {
		sources[path.Join("/", name)] = name
	}

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		data, err := os.ReadFile(sources[name])
		if err != nil {
			return nil, fmt.Errorf("read a file for BuildKit's container: %w", err)
		}

		if err := w.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o600, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(data); err != nil {
			return nil, err
		}
	}

	err = w.Close()
	return archive.Bytes(), err
}

// certificatesIn lists the files that the registries of a buildkitd.toml name.
func certificatesIn(configFile string) ([]string, error) {
	data, err := os.ReadFile(configFile)
	if err != nil {
		return nil, err
	}

	var config struct {
		Registries map[string]resolver.RegistryConfig `toml:"registry"`
	}
	if err := toml.Unmarshal(data, &config); err != nil {
		return nil, err
	}

	var names []string
	for _, registry := range config.Registries {
		names = append(names, registry.RootCAs...)
		for _, pair := range registry.KeyPairs {
			names = append(names, pair.Certificate, pair.Key)
		}

		for _, dir := range registry.TLSConfigDir {
			entries, _ := os.ReadDir(dir) // BuildKit too passes over a folder that it cannot read
			for _, entry := range entries {
				if slices.Contains([]string{".crt", ".cert", ".key"}, filepath.Ext(entry.Name())) {
					names = append(names, filepath.Join(dir, entry.Name()))
				}
			}
		}
	}
	return names, nil
}
