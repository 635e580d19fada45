package buildfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/problem"
)

// Build is one service or target. Its paths are absolute.
type Build struct {
	Name string
	// File and Line say where it is defined, for messages. The line is 0 if it is not known.
	File string
	Line int

	Context string
	// Dockerfile is empty if Inline has the text.
	Dockerfile, Inline string
	Target             string

	Args, Labels, Annotations map[string]string
	Platforms                 []string
	Contexts                  map[string]NamedContext

	Tags []string
	// LocalTag is the name that Compose makes up for a service without an `image`. It is never pushed.
	LocalTag string

	Secrets map[string]Secret
	// SSH has the sockets or key files for each id. None stands for the user's agent.
	SSH map[string][]string
	// Network is that of RUN steps: "host", "none", or "" for the usual one.
	Network string
}

// NamedContext is what a name in a Dockerfile stands for. It has one of its fields.
type NamedContext struct {
	Build  string // another build
	Ref    string // an image in a registry
	Layout string // an OCI folder, as PATH or PATH:TAG
	Folder string
}

// Secret is where a secret's value comes from. It has a file or a variable.
type Secret struct {
	File, Env string
	// Value is that of the variable, if a .env file sets it.
	Value *string
}

// Errorf gives a mistake in the build's definition.
func (b Build) Errorf(format string, args ...any) error {
	return problem.At(b.File, b.Line, "%s: %s", b.Name, fmt.Sprintf(format, args...))
}

// finish makes a build of a target whose paths start from dir. The build comes with its name and place.
func (b Build) finish(t target, dir string) (Build, error) {
	var mistakes problem.List
	check := func(err error) {
		if err != nil {
			mistakes.Add(b.Errorf("%v", err))
		}
	}

	b.Target = t.Target
	b.Args = given(t.Args)
	b.Labels = given(t.Labels)
	b.Tags = distinct(t.Tags)

	// One entry may list several platforms.
	b.Platforms = distinct(strings.Split(strings.Join(t.Platforms, ","), ","))

	check(b.setPaths(t, dir))
	check(b.setContexts(t.Contexts, dir))
	check(b.setNetwork(t.Network))
	check(b.setAnnotations(t.Annotations))
	check(b.setOutputs(t.Outputs))
	b.setCredentials(t, dir)

	for _, key := range t.unsupported() {
		check(cannotHonour(key))
	}
	return b, mistakes.Err()
}

func cannotHonour(what string) error {
	return fmt.Errorf("%s would change the image, and Layerproof cannot honour it; remove it, or leave this build out with `targets` under `import`", what)
}

// remote matches what Docker takes for a URL or a git repository.
var remote = regexp.MustCompile(`^([a-z][a-z0-9+.-]*://|git@|github\.com/)`)

// localPath gives a path from dir. It reports false for what is not on this machine.
func localPath(dir, path string) (string, bool) {
	path = strings.TrimPrefix(path, "cwd://")
	if remote.MatchString(path) || path == "-" {
		return "", false
	}

	if filepath.IsAbs(path) {
		return filepath.Clean(path), true
	}
	return filepath.Join(dir, path), true
}

// errNotLocal does not repeat the URL, since that may hold a token.
var errNotLocal = errors.New("is not on this machine; check it out and give its path, or leave this build out with `targets` under `import`")

func (b *Build) setPaths(t target, dir string) error {
	var local bool
	b.Context, local = localPath(dir, t.Context)
	if !local {
		return fmt.Errorf("the context %w", errNotLocal)
	}

	if t.Inline != "" {
		b.Inline = t.Inline
		return nil
	}

	from := b.Context
	if strings.HasPrefix(t.Dockerfile, "cwd://") {
		from = dir
	}
	b.Dockerfile, local = localPath(from, cmp.Or(t.Dockerfile, "Dockerfile"))
	if !local {
		return fmt.Errorf("the Dockerfile %w", errNotLocal)
	}
	return nil
}

func (b *Build) setContexts(contexts map[string]string, dir string) error {
	b.Contexts = map[string]NamedContext{}
	for _, name := range slices.Sorted(maps.Keys(contexts)) {
		value := contexts[name]
		if value == "" {
			continue // how a bake target drops a context that it inherits
		}

		context, ok := parseContext(value, dir)
		if !ok {
			return fmt.Errorf("the context %q %w", name, errNotLocal)
		}
		b.Contexts[name] = context
	}
	return nil
}

func parseContext(value, dir string) (NamedContext, bool) {
	if name, ok := strings.CutPrefix(value, linkPrefix); ok {
		return NamedContext{Build: name}, true
	}
	if ref, ok := strings.CutPrefix(value, "docker-image://"); ok {
		return NamedContext{Ref: ref}, true
	}
	if layout, ok := strings.CutPrefix(value, "oci-layout://"); ok {
		path, local := localPath(dir, layout)
		return NamedContext{Layout: path}, local
	}

	path, local := localPath(dir, value)
	return NamedContext{Folder: path}, local
}

// checkLinks drops each named context that is none of the builds, and reports it.
func (b Build) checkLinks(builds []string) error {
	var mistakes problem.List
	for _, name := range slices.Sorted(maps.Keys(b.Contexts)) {
		if linked := b.Contexts[name].Build; linked != "" && !slices.Contains(builds, linked) {
			mistakes.Add(b.Errorf("the context %s is the build %q, which is not defined", name, linked))
			delete(b.Contexts, name)
		}
	}
	return mistakes.Err()
}

func (b *Build) setNetwork(network string) error {
	switch network {
	case "", "default":
		return nil
	case "host", "none":
		b.Network = network
		return nil
	}
	return cannotHonour(fmt.Sprintf("the network %q", network))
}

// setAnnotations takes [LEVEL:]KEY=VALUE. Only those of the image's own manifest can be set.
func (b *Build) setAnnotations(annotations []string) error {
	b.Annotations = map[string]string{}
	for _, text := range distinct(annotations) {
		key, value, ok := strings.Cut(text, "=")
		if !ok {
			return fmt.Errorf("the annotation %q has no value; write it as KEY=VALUE", text)
		}

		key = strings.TrimPrefix(key, "manifest:")
		if strings.Contains(key, ":") {
			return cannotHonour(fmt.Sprintf("the level of the annotation %q", key))
		}
		b.Annotations[key] = value
	}
	return nil
}

// deliveryKeys are the keys of an output that say only where the image goes.
var deliveryKeys = []string{
	"type", "name", "dest", "tar", "context", "push", "push-by-digest", "registry.insecure",
	"name-canonical", "dangling-name-prefix", "store", "unpack", "oci-artifact",
}

// ownSettings are the settings of an output that Layerproof's images have anyway.
var ownSettings = []string{"oci-mediatypes=true", "compression=gzip", "force-compression=false", "rewrite-timestamp=false"}

// setOutputs takes an output's names for tags.
func (b *Build) setOutputs(outputs []output) error {
	for _, out := range outputs {
		if !out.isImage() {
			continue
		}
		if len(b.Tags) == 0 {
			b.Tags = distinct(strings.Split(out["name"], ","))
		}

		for _, key := range slices.Sorted(maps.Keys(out)) {
			setting := key + "=" + out[key]
			if !slices.Contains(deliveryKeys, key) && !slices.Contains(ownSettings, setting) {
				return cannotHonour("the output's " + setting)
			}
		}
	}
	return nil
}

func (b *Build) setCredentials(t target, dir string) {
	fromDir := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}

	b.Secrets = map[string]Secret{}
	for _, s := range t.Secrets {
		b.Secrets[s.ID] = Secret{File: fromDir(s.File), Env: s.Env, Value: s.value}
	}

	b.SSH = map[string][]string{}
	for _, key := range t.SSH {
		var paths []string
		for _, path := range distinct(key.Paths) {
			paths = append(paths, fromDir(path))
		}
		b.SSH[key.ID] = paths
	}
}

// given drops the keys without a value, for which the Dockerfile's default holds.
func given(values map[string]*scalar) map[string]string {
	texts := map[string]string{}
	for key, value := range values {
		if value != nil {
			texts[key] = string(*value)
		}
	}
	return texts
}

// distinct drops what is empty or repeated, as buildx does.
func distinct(items []string) []string {
	var kept []string
	for _, item := range items {
		item = strings.TrimSpace(item)
		if item != "" && !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
