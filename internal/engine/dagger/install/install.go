// Package install copies the running program to where it can serve as the helper.
package install

import (
	"crypto/rand"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/helper"
)

// Verb has the helper copy itself into the folder that follows.
const Verb = "install"

const self = "/proc/self/exe"

// Into copies this program into a folder, under the helper's name. The file appears whole or not at all.
func Into(dir string) error {
	program, err := os.Open(self)
	if err != nil {
		return err
	}
	defer program.Close()

	partial, err := os.Create(filepath.Join(dir, rand.Text()))
	if err != nil {
		return err
	}
	_, err = io.Copy(partial, program)
	if err := errors.Join(err, partial.Chmod(0o755), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), filepath.Join(dir, helper.Name))
}

// Version tells this program from any other, without reading all of it. Go's build ID has a hash of the content.
func Version() (string, error) {
	program, err := elf.Open(self)
	if err != nil {
		return "", err
	}
	defer program.Close()

	section := program.Section(".note.go.buildid")
	if section == nil {
		return "", errors.New("the module was compiled without a build ID")
	}
	note, err := section.Data()
	if err != nil {
		return "", fmt.Errorf("read the module's build ID: %w", err)
	}
	return digest.FromBytes(note).Encoded()[:32], nil
}
