package buildfile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/layerproof/layerproof/internal/problem"
)

func (r Reader) readCompose(ctx context.Context, source Source) (Result, error) {
	loaded, unset, err := r.loadCompose(ctx, source)
	if err != nil {
		return Result{}, r.failure(source, withoutEnvValues(err))
	}

	var result Result
	if len(unset) > 0 {
		note := fmt.Sprintf("warning: %s uses variables that are not set, and so are empty: %s", r.Relative(source.Files[0]), strings.Join(unset, ", "))
		result.Notes = append(result.Notes, note)
	}

	targets := map[string]target{}
	faults := map[string]error{}
	for name, service := range loaded.Services {
		if service.Build != nil {
			targets[name], faults[name] = r.serviceTarget(loaded, service)
		}
	}

	wanted, err := chooseServices(targets, source.Targets)
	if err != nil {
		return Result{}, r.failure(source, err.Error())
	}

	var mistakes problem.List
	places := r.findPlaces(source, "services")
	needed := withLinked(targets, wanted)
	for _, name := range needed {
		r.settleSecrets(targets[name], source.Dir)
		b, err := places.start(name).finish(targets[name], source.Dir)
		mistakes.Add(err)
		mistakes.Add(b.checkLinks(needed))
		if faults[name] != nil {
			mistakes.Add(b.Errorf("%v", faults[name]))
		}

		if loaded.Services[name].Image == "" {
			b.LocalTag = strings.ToLower(loaded.Name + "-" + name)
		}
		result.Builds = append(result.Builds, b)
	}
	return result, mistakes.Err()
}

// chooseServices gives the services that some names stand for. No name stands for all.
func chooseServices(targets map[string]target, names []string) ([]string, error) {
	services := slices.Sorted(maps.Keys(targets))
	if len(names) == 0 {
		return services, nil
	}

	for _, name := range names {
		if !slices.Contains(services, name) {
			return nil, fmt.Errorf("there is no service %q with a `build` (%s)", name, problem.Hint(name, services))
		}
	}
	return names, nil
}

// composeKeys are the keys of a service's `build` that serviceTarget carries over, or that leave the image as it is.
var composeKeys = []string{
	"context", "dockerfile", "dockerfile_inline", "target", "additional_contexts", "args", "labels", "platforms", "tags",
	"secrets", "ssh", "network",
	"cache_from", "cache_to", "provenance", "sbom", "pull", "entitlements", "privileged",
}

// serviceTarget puts a service's build in bake's terms, as `docker compose build` does.
func (r Reader) serviceTarget(loaded *types.Project, service types.ServiceConfig) (target, error) {
	build := service.Build
	t := target{
		Context:    build.Context,
		Dockerfile: build.Dockerfile,
		Inline:     build.DockerfileInline,
		Target:     build.Target,
		Contexts:   map[string]string{},
		Args:       map[string]*scalar{},
		Labels:     map[string]*scalar{},
		Platforms:  list[string](build.Platforms),
		Tags:       append([]string{service.Image}, build.Tags...),
		Secrets:    r.serviceSecrets(loaded, build),
		Network:    build.Network,
	}

	if len(t.Platforms) == 0 {
		t.Platforms = distinct([]string{cmp.Or(service.Platform, loaded.Environment["DOCKER_DEFAULT_PLATFORM"])})
	}
	for key, value := range build.Args {
		t.Args[key] = (*scalar)(value)
	}
	for key, value := range build.Labels {
		t.Labels[key] = new(scalar(value))
	}
	for _, key := range build.SSH {
		t.SSH = append(t.SSH, sshKey{ID: key.ID, Paths: []string{key.Path}})
	}
	for name, value := range build.AdditionalContexts {
		t.Contexts[name] = bakeContext(value)
	}

	// The keys that remain are those that would be lost.
	keys := *build
	keys.SSH = nil // compose-go writes no valid JSON for it
	if err := convert(keys, &t.written); err != nil {
		return t, err
	}
	maps.DeleteFunc(t.written, func(key string, value any) bool {
		return slices.Contains(composeKeys, key) || key == "isolation" && value == "default"
	})

	err := t.extend(build.Extensions["x-bake"])
	return t, err
}

// bakeContext spells a named context as bake does.
func bakeContext(value string) string {
	if service, isLink := strings.CutPrefix(value, types.ServicePrefix); isLink {
		return linkPrefix + service
	}
	return value
}

// serviceSecrets passes over a secret that is external, which has no value here.
func (r Reader) serviceSecrets(loaded *types.Project, build *types.BuildConfig) []secret {
	var secrets []secret
	for _, use := range build.Secrets {
		declared := loaded.Secrets[use.Source]
		s := secret{ID: cmp.Or(use.Target, use.Source), File: declared.File, Env: declared.Environment}
		if s.File == "" && s.Env == "" {
			continue
		}

		if value, isSet := loaded.Environment[s.Env]; isSet && !r.hasVariable(s.Env) {
			s.value = &value
		}
		secrets = append(secrets, s)
	}
	return secrets
}

// extend adds what a service has under `x-bake`, as bake does.
func (t *target) extend(extension any) error {
	var extra target
	if err := convert(extension, &extra); err != nil {
		return fmt.Errorf("x-bake: %w", err)
	}

	t.Tags = append(t.Tags, extra.Tags...)
	t.Platforms = append(t.Platforms, extra.Platforms...)
	t.Secrets = append(t.Secrets, extra.Secrets...)
	t.SSH = append(t.SSH, extra.SSH...)
	t.Outputs = extra.Outputs
	for name, value := range extra.Contexts {
		t.Contexts[name] = cmp.Or(t.Contexts[name], bakeContext(value))
	}

	// Of the keys that bake reads there, these are all that remain.
	for _, key := range []string{"no-cache", "no-cache-filter"} {
		t.written[key] = extra.written[key]
	}
	return nil
}

// convert fills one Go value from another, by way of JSON.
func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}
