package helper

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// trustInterval is how often the image's certificates are looked at, since a step may install one and then use it.
const trustInterval = 20 * time.Millisecond

const javaStoreName = "cacerts"

// runTrusting runs a command, and keeps its trust files up to date until it ends.
func runTrusting(t Trust, command []string) (int, error) {
	files := newTrustFiles(t)
	if err := files.refresh(); err != nil {
		return 0, err
	}
	if err := files.setVariables(); err != nil {
		return 0, err
	}

	exited, err := startAndReap(command)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return exitCannotStart, nil
	}

	ticker := time.NewTicker(trustInterval)
	defer ticker.Stop()
	for {
		select {
		case code := <-exited:
			return code, files.checkUnchanged()
		case <-ticker.C:
			if err := files.refresh(); err != nil {
				return 0, err
			}
		}
	}
}

// startAndReap starts a command on the helper's own streams. The channel gives its exit code.
func startAndReap(command []string) (<-chan int, error) {
	program, err := findProgram(command[0])
	if err != nil {
		return nil, err
	}
	process, err := os.StartProcess(program, command, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return nil, err
	}

	exited := make(chan int, 1)
	go func() {
		// The helper may be process 1, which has to wait for orphans too.
		var status syscall.WaitStatus
		for pid := 0; pid != process.Pid; {
			pid, _ = syscall.Wait4(-1, &status, 0, nil)
		}
		exited <- exitCode(status)
	}()
	return exited, nil
}

// trustFiles are the bundle and the Java trust store of one step.
type trustFiles struct {
	trust   Trust
	sources *certificateSources
	bundle  []byte // as it was last written
}

func newTrustFiles(t Trust) *trustFiles {
	named := []string{t.Extra}
	for _, name := range t.Variables {
		named = append(named, os.Getenv(name))
	}
	return &trustFiles{trust: t, sources: newCertificateSources(named)}
}

func (f *trustFiles) setVariables() error {
	for _, name := range f.trust.Variables {
		if err := os.Setenv(name, filepath.Join(f.trust.Dir, TrustBundle)); err != nil {
			return err
		}
	}
	if !f.trust.Java {
		return nil
	}

	// The last of two equal options wins, so a trust store that the Dockerfile chose stays in use.
	const variable = "JAVA_TOOL_OPTIONS"
	options := "-Djavax.net.ssl.trustStore=" + filepath.Join(f.trust.Dir, javaStoreName) + " " + os.Getenv(variable)
	return os.Setenv(variable, strings.TrimSpace(options))
}

// refresh writes the files again if the image's certificates have changed.
func (f *trustFiles) refresh() error {
	if !f.sources.changed() {
		return nil
	}
	if err := f.checkUnchanged(); err != nil {
		return err
	}

	certificates := f.sources.read()
	f.bundle = pemBundle(certificates)
	if err := f.replace(TrustBundle, f.bundle); err != nil {
		return err
	}
	return f.replace(javaStoreName, javaTrustStore(certificates))
}

// replace never lets a reader see half of a file.
func (f *trustFiles) replace(name string, content []byte) error {
	partial := filepath.Join(f.trust.Dir, "partial")
	if err := os.WriteFile(partial, content, 0o644); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(f.trust.Dir, name))
}

// checkUnchanged fails a step that wrote to the bundle where it meant a file of its image, which would lack the change.
func (f *trustFiles) checkUnchanged() error {
	if f.trust.Variables == nil || f.bundle == nil {
		return nil
	}
	now, err := os.ReadFile(filepath.Join(f.trust.Dir, TrustBundle))
	if err == nil && bytes.Equal(now, f.bundle) {
		return nil
	}
	return fmt.Errorf("the step changed the file in %s, which is Layerproof's CA bundle while the step runs; write to the image's file by its path, or give --ca-bundle none",
		strings.Join(f.trust.Variables, " or "))
}
