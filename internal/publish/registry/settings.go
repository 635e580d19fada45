package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	buildkit "github.com/moby/buildkit/util/resolver/config"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
)

// dockerHub is what Docker's and BuildKit's settings call the registry that the library calls index.docker.io.
const dockerHub = "docker.io"

// Settings are what Docker and BuildKit have been told about registries. The zero value has none.
type Settings struct {
	dockerDirs []string
	// daemon is read when a registry is first needed, so that a mistake in it does not stop work on local files.
	daemon   func() (daemonSettings, error)
	buildkit map[string]buildkit.RegistryConfig

	hosts sync.Map // a hostSettings for each host that was asked for
}

// daemonSettings are the keys of Docker's daemon.json that concern registries.
type daemonSettings struct {
	// Mirrors are those of Docker Hub. Docker mirrors no other registry.
	Mirrors []string `json:"registry-mirrors"`
	// Insecure has hosts, and networks such as 10.1.0.0/16.
	Insecure []string `json:"insecure-registries"`
}

// hostSettings are all the settings of one registry.
type hostSettings struct {
	mirrors []string
	// plainHTTP allows HTTP where HTTPS fails, and skipVerify accepts any certificate.
	plainHTTP, skipVerify bool

	authorities []string
	keyPairs    []buildkit.TLSKeyPair
	// certificateDirs hold more of both, named as in Docker's certs.d.
	certificateDirs []string
}

// DockerDirs lists the folders in which Docker keeps daemon.json and certs.d: that of Docker Desktop, that of a rootless
// daemon, and that of the system's.
func DockerDirs() []string {
	desktop := os.Getenv("DOCKER_CONFIG")
	configHome := os.Getenv("XDG_CONFIG_HOME")
	if home, err := os.UserHomeDir(); err == nil {
		desktop = cmp.Or(desktop, filepath.Join(home, ".docker"))
		configHome = cmp.Or(configHome, filepath.Join(home, ".config"))
	}

	var dirs []string
	if desktop != "" {
		dirs = append(dirs, desktop)
	}
	if configHome != "" {
		dirs = append(dirs, filepath.Join(configHome, "docker"))
	}
	return append(dirs, "/etc/docker")
}

// ReadSettings takes the folders of Docker's settings, and a buildkitd.toml or "".
func ReadSettings(dockerDirs []string, buildkitFile string) (*Settings, error) {
	s := &Settings{
		dockerDirs: dockerDirs,
		daemon:     sync.OnceValues(func() (daemonSettings, error) { return readDaemonFiles(dockerDirs) }),
	}
	if buildkitFile == "" {
		return s, nil
	}

	var err error
	s.buildkit, err = readBuildKitFile(buildkitFile)
	return s, err
}

func readBuildKitFile(path string) (map[string]buildkit.RegistryConfig, error) {
	data, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("--buildkitd-config: %s cannot be read: %w", path, problem.Cause(err))
	}

	var file struct {
		Registries map[string]buildkit.RegistryConfig `toml:"registry"`
	}
	if err := toml.Unmarshal(data, &file); err != nil {
		line := 0
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = located.Position()
		}
		return nil, problem.At(path, line, "%v; --buildkitd-config takes BuildKit's buildkitd.toml", err)
	}

	for host, settings := range file.Registries {
		if err := checkMirrors(settings.Mirrors); err != nil {
			return nil, problem.At(path, 0, "registry %q: %v", host, err)
		}
	}
	return file.Registries, nil
}

func readDaemonFiles(dirs []string) (daemonSettings, error) {
	var all daemonSettings
	for _, dir := range dirs {
		path := filepath.Join(dir, "daemon.json")
		one, err := readDaemonFile(path)
		if err != nil {
			return all, fmt.Errorf("%s: %w; mend it, since Docker's settings say how to reach registries", path, problem.Cause(err))
		}

		all.Mirrors = append(all.Mirrors, one.Mirrors...)
		all.Insecure = append(all.Insecure, one.Insecure...)
	}
	return all, nil
}

func readDaemonFile(path string) (daemonSettings, error) {
	var settings daemonSettings

	data, err := readText(path)
	if isOutOfReach(err) {
		return settings, nil
	}
	if err != nil {
		return settings, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return settings, nil // Docker starts with an empty file too
	}

	if err := json.Unmarshal(data, &settings); err != nil {
		return settings, err
	}
	return settings, checkMirrors(settings.Mirrors)
}

// isOutOfReach is true for a file that is not there, and for one that only the daemon's user may read.
func isOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// readText reads a file as Docker does, which takes the byte order marks that Windows writes.
func readText(path string) ([]byte, error) {
	data, err := limits.ReadFile(path)
	if err != nil {
		return nil, err
	}

	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func checkMirrors(mirrors []string) error {
	for _, mirror := range mirrors {
		if _, err := parseMirror(mirror); err != nil {
			return err
		}
	}
	return nil
}

// parseMirror reads [SCHEME://]HOST[/PATH].
func parseMirror(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}

	mirror, err := url.Parse(text)
	if err != nil || mirror.Host == "" || mirror.User != nil {
		// The text is not quoted, since it may have a password.
		return nil, errors.New("a mirror is not an address like https://mirror.example, with no user or password")
	}
	return mirror, nil
}

// host gathers the settings of a registry. Where both name mirrors, BuildKit's outrank Docker's.
func (s *Settings) host(ctx context.Context, host string) (hostSettings, error) {
	if s.daemon == nil {
		return hostSettings{}, nil
	}
	host = settingsName(host)
	if known, ok := s.hosts.Load(host); ok {
		return known.(hostSettings), nil
	}

	daemon, err := s.daemon()
	if err != nil {
		return hostSettings{}, err
	}
	insecure := daemon.isInsecure(ctx, host)

	given := s.buildkit[host]
	h := hostSettings{
		mirrors:         given.Mirrors,
		plainHTTP:       insecure || isSet(given.PlainHTTP),
		skipVerify:      insecure || isSet(given.Insecure),
		authorities:     given.RootCAs,
		keyPairs:        given.KeyPairs,
		certificateDirs: slices.Clone(given.TLSConfigDir),
	}
	if host == dockerHub && len(h.mirrors) == 0 {
		h.mirrors = daemon.Mirrors
	}
	for _, dir := range s.dockerDirs {
		h.certificateDirs = append(h.certificateDirs, filepath.Join(dir, "certs.d", host))
	}

	s.hosts.Store(host, h)
	return h, nil
}

func settingsName(host string) string {
	if host == name.DefaultRegistry {
		return dockerHub
	}
	return host
}

func isSet(option *bool) bool { return option != nil && *option }

// isInsecure reports whether insecure-registries lists a host, or a network that one of its addresses is in.
func (d daemonSettings) isInsecure(ctx context.Context, host string) bool {
	var networks []netip.Prefix
	for _, entry := range d.Insecure {
		if network, err := netip.ParsePrefix(entry); err == nil {
			networks = append(networks, network)
		} else if hostOf(entry) == host {
			return true
		}
	}
	if networks == nil || host == dockerHub {
		return false
	}

	// A name that only a proxy can resolve is in no network, for Docker as for us.
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", (&url.URL{Host: host}).Hostname())
	for _, address := range addresses {
		if slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(address.Unmap()) }) {
			return true
		}
	}
	return false
}

// hostOf takes a registry as Docker's files name it, which may be by a whole URL.
func hostOf(entry string) string {
	if _, rest, hasScheme := strings.Cut(entry, "://"); hasScheme {
		entry = rest
	}
	host, _, _ := strings.Cut(entry, "/")
	return host
}
