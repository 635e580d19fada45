package buildfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// askBuildx has buildx resolve a source. It also gives the names to choose from the result.
func (r Reader) askBuildx(ctx context.Context, source Source, reason unresolvedError) (definition, []string, error) {
	const wayOut = "import the file that `docker buildx bake --print > bake.json` writes"
	if r.InDagger {
		return definition{}, nil, r.failure(source, fmt.Sprintf("%s, which takes buildx, and that cannot run inside Dagger; %s", reason, wayOut))
	}

	printed, err := r.printBake(ctx, source, source.Targets)
	hasNoDefault := err != nil && len(source.Targets) == 0 && strings.HasSuffix(err.Error(), "failed to find target default")
	if hasNoDefault {
		printed, err = r.printBake(ctx, source, []string{"*"})
		if err != nil {
			err = fmt.Errorf("has no default group, and not all its targets can be read; name those to build with `targets` under `import`: %w", err)
		}
	}

	switch {
	case ctx.Err() != nil:
		return definition{}, nil, ctx.Err()
	case errors.Is(err, errNoBuildx):
		return definition{}, nil, r.failure(source, fmt.Sprintf("%s, which takes `docker buildx`; install that, or %s", reason, wayOut))
	case err != nil:
		return definition{}, nil, r.failure(source, err.Error())
	}

	def, err := parseDefinition(printed)
	if err != nil {
		return def, nil, r.failure(source, fmt.Sprintf("the output of `docker buildx bake --print` cannot be read: %v", err))
	}
	if hasNoDefault {
		delete(def.Groups, defaultGroup) // buildx made it up from the pattern
	}
	return def, source.Targets, nil
}

var errNoBuildx = errors.New("buildx is not installed")

// printBake runs `docker buildx bake --print`, which needs no daemon.
func (r Reader) printBake(ctx context.Context, source Source, targets []string) ([]byte, error) {
	// Homebrew and conda install buildx as a program of its own, which Docker does not find as a plugin.
	cmd := exec.CommandContext(ctx, "docker-buildx")
	if cmd.Err != nil {
		cmd = exec.CommandContext(ctx, "docker", "buildx")
	}
	if cmd.Err != nil {
		return nil, errNoBuildx
	}

	cmd.Args = append(cmd.Args, "bake", "--print", "--progress=quiet")
	for _, file := range source.Files {
		cmd.Args = append(cmd.Args, "--file", file)
	}
	cmd.Args = append(append(cmd.Args, "--"), targets...)

	var stderr bytes.Buffer
	cmd.Dir = source.Dir
	cmd.Env = append([]string{}, r.Variables...) // not nil, which would stand for this process's own
	cmd.Stderr = &stderr

	printed, err := cmd.Output()
	if err == nil {
		return printed, nil
	}

	// An excerpt of the file may come before the error, and may hold a secret.
	if _, message, found := strings.Cut(stderr.String(), "ERROR: "); found {
		return nil, errors.New("buildx: " + strings.TrimSpace(message))
	}
	if strings.Contains(stderr.String(), "docker --help") {
		return nil, errNoBuildx // Docker took the plugin's name and flags for a mistake
	}
	return nil, errors.New("buildx: " + cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
}
