// Package checkout asks git and the CI system where a build comes from.
package checkout

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/moby/buildkit/util/gitutil"

	"github.com/layerproof/layerproof/report"
)

// Read describes the git checkout that holds a project's folder. What Layerproof wrote to the output folder, which may be
// "", does not make the tree dirty.
func Read(ctx context.Context, dir, out string) (report.Checkout, error) {
	// The last argument fails for a folder that is not in the commit, such as one that an unrelated repository ignores.
	facts, err := git(ctx, dir, "rev-parse", "--show-toplevel", "HEAD", "HEAD:./")
	if err != nil {
		return report.Checkout{}, err
	}
	top, rest, _ := strings.Cut(facts, "\n")
	commit, _, _ := strings.Cut(rest, "\n")

	dirty, err := isDirty(ctx, top, outputPrefix(top, dir, out))
	if err != nil {
		return report.Checkout{}, err
	}

	remote, _ := git(ctx, dir, "config", "--get", "remote.origin.url") // it fails if there is none
	return report.Checkout{Repository: PublicAddress(remote), Commit: commit, Dirty: &dirty}, nil
}

// isDirty counts untracked files, since a COPY may take them. It leaves out those with a prefix, unless that is "".
func isDirty(ctx context.Context, top, ignoredPrefix string) (bool, error) {
	status, err := git(ctx, top, "status", "--porcelain", "-z", "--untracked-files=all", "--ignore-submodules=none")
	if err != nil {
		return false, err
	}

	for entry := range strings.SplitSeq(status, "\x00") {
		isOutput := ignoredPrefix != "" && strings.HasPrefix(entry, "?? "+ignoredPrefix)
		if entry != "" && !isOutput {
			return true, nil
		}
	}
	return false, nil
}

// outputPrefix gives how git spells the start of a path in the output folder. It gives "" if that folder holds the
// project itself, whose new files must count.
func outputPrefix(top, dir, out string) string {
	if out == "" {
		return ""
	}
	out = resolve(out)

	if project, err := filepath.Rel(out, resolve(dir)); err != nil || filepath.IsLocal(project) {
		return ""
	}
	relative, err := filepath.Rel(top, out)
	if err != nil {
		return ""
	}
	return filepath.ToSlash(relative) + "/"
}

// resolve spells a path as git does its top folder: whole, and without links.
func resolve(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		path = whole
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// PublicAddress gives the web address of a git remote, which is what registries link an image to. It drops any
// credentials, and gives "" for a path on this machine.
func PublicAddress(remote string) string {
	parsed, err := gitutil.ParseURL(strings.TrimSpace(remote))
	if err != nil || parsed.Host == "" {
		return ""
	}

	address := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git")}
	if address.Scheme != "http" && address.Scheme != "https" {
		address.Scheme = "https"
		address.Host = address.Hostname() // the port was that of SSH
	}
	return address.String()
}

// WorkflowRun names the workflow and the run that a command is part of, on GitHub Actions and on GitLab CI.
func WorkflowRun(getenv func(string) string) (workflow, run string) {
	id := getenv("GITHUB_RUN_ID")
	if id == "" {
		return getenv("CI_CONFIG_PATH"), getenv("CI_JOB_URL")
	}

	run = fmt.Sprintf("%s/%s/actions/runs/%s", getenv("GITHUB_SERVER_URL"), getenv("GITHUB_REPOSITORY"), id)
	if attempt := getenv("GITHUB_RUN_ATTEMPT"); attempt != "" {
		run += "/attempts/" + attempt
	}
	return getenv("GITHUB_WORKFLOW_REF"), run
}

// git gives what a command prints. It takes no lock, so it cannot disturb the user's own git.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "-C", dir}, args...)...).Output()
	if failure, ended := errors.AsType[*exec.ExitError](err); ended {
		reason, _, _ := strings.Cut(string(failure.Stderr), "\n")
		return "", fmt.Errorf("git %s: %s", args[0], reason)
	}
	return string(out), err
}
