// Package cosign signs in-toto statements and verifies them, by running Sigstore's cosign.
//
// A signed statement is a Sigstore bundle, which is what `cosign sign` and `cosign attest` attach to an image. cosign is
// given files and never a registry. So a bundle is pushed and read like any other referrer: with our credentials and
// settings, and in the one write of the fallback tag that a registry with immutable tags allows.
package cosign

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// BundleType is the artifact type of a signed statement.
const BundleType = "application/vnd.dev.sigstore.bundle.v0.3+json"

// Program is how to run cosign.
type Program struct {
	// Path is where it is. The default is to look on PATH.
	Path string
	// Dir is the folder that the path of a key starts from.
	Dir string
	// Variables are KEY=VALUE, beyond those of this process.
	Variables []string
}

// find is for a command to fail before it has built anything.
func (p Program) find(flag string) (Program, error) {
	path, err := exec.LookPath(cmp.Or(p.Path, "cosign"))
	if err != nil {
		return p, fmt.Errorf("%s needs cosign, version 3 or later, and there is none on PATH; install it from Sigstore", flag)
	}
	p.Path = path
	return p, nil
}

// checkKey finds a missing key file early. Anything with a scheme, such as env://NAME or a KMS, is cosign's to judge.
func (p Program) checkKey(flag, key string) error {
	if key == "" || strings.Contains(key, "://") || strings.HasPrefix(key, "pkcs11:") {
		return nil
	}

	path := key
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Dir, path)
	}
	if _, err := os.Stat(path); err != nil {
		// The value is not quoted, since it may be the key itself.
		return fmt.Errorf("%s names no file that can be read; give the key's path, env://VARIABLE or a KMS address", flag)
	}
	return nil
}

// run gives an error with cosign's own reason, which is the last thing that it prints.
func (p Program) run(ctx context.Context, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, p.Path, args...)
	cmd.Dir = p.Dir
	cmd.Env = append(os.Environ(), p.Variables...)
	cmd.Stderr = &stderr

	err := cmd.Run()
	if _, ended := errors.AsType[*exec.ExitError](err); !ended {
		return err
	}

	printed := strings.TrimSpace(stderr.String())
	if _, reason, found := strings.Cut(printed, "error during command execution: "); found {
		printed = reason
	}
	return fmt.Errorf("cosign: %s", cmp.Or(strings.Join(strings.Fields(printed), " "), err.Error()))
}
