package helper

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary be the helper, when it is started under that name.
func TestMain(m *testing.M) {
	if os.Args[0] == Name {
		os.Exit(Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

type helperRun struct {
	exit           int
	stdout, stderr string
}

func runHelper(t *testing.T, args []string) helperRun {
	t.Helper()

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Args[0] = Name
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr

	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // the exit code is part of the result
	return helperRun{exit: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

func TestTheHelperRefusesWhatItCannotRead(t *testing.T) {
	for want, args := range map[string][]string{
		"is run by Layerproof":   {"--help"},
		"unexpected end of JSON": {VerbStep, "{", "true"},
		`unknown job "shred"`:    Args(VerbMounts, Mounts{Do: "shred"}),
		"open /missing/in":       Args(VerbRedirect, Redirect{In: "/missing/in", Out: os.DevNull}, VerbProbe),
	} {
		run := runHelper(t, args)
		assert.Equal(t, exitHelperFailed, run.exit, want)
		assert.Contains(t, run.stderr, want)
	}
}

func TestAStepEndsWithItsTrailer(t *testing.T) {
	foreign := filepath.Join(t.TempDir(), "foreign")
	require.NoError(t, os.WriteFile(foreign, []byte("\x7fELF of no known kind"), 0o755))

	for _, test := range []struct {
		name              string
		command           []string
		log               string
		exit, trailerExit int
		foreign           bool
	}{
		{name: "both streams in order", command: []string{"sh", "-c", "echo 1; echo 2 >&2; echo 3"}, log: "1\n2\n3\n"},
		{name: "a failure", command: []string{"sh", "-c", "exit 3"}, exit: 3, trailerExit: 3},
		{name: "a signal", command: []string{"sh", "-c", "kill -9 $$"}, exit: 127, trailerExit: 137},
		{name: "a missing program", command: []string{"no-such-program"}, log: "not found", exit: 127, trailerExit: 127},
		{name: "a foreign program", command: []string{foreign}, log: "exec format error", exit: 127, trailerExit: 127, foreign: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			run := runHelper(t, Args(VerbStep, Step{}, test.command...))
			log, trailer := CutTrailer(run.stderr)

			require.NotNil(t, trailer, run.stderr)
			assert.Equal(t, test.exit, run.exit)
			assert.Equal(t, test.trailerExit, trailer.Exit)
			assert.Equal(t, test.foreign, trailer.Foreign)
			assert.Contains(t, log, test.log)
			assert.Empty(t, run.stdout)
		})
	}
}

func TestAStepGetsOnlyTheVariablesOfItsScript(t *testing.T) {
	t.Setenv("INHERITED", "from the engine")
	t.Setenv("TRACING", "from the engine")
	step := Step{Env: []string{"PATH=/usr/bin:/bin"}, Inherit: []string{"INHERITED", "NEVER_SET"}}

	log, _ := CutTrailer(runHelper(t, Args(VerbStep, step, "env")).stderr)
	assert.Equal(t, "PATH=/usr/bin:/bin\nINHERITED=from the engine\n", log)
}

func TestRedirectPutsAVerbsOutputInAFile(t *testing.T) {
	redirect := Redirect{In: os.DevNull, Out: filepath.Join(t.TempDir(), "out")}
	measure := Args(VerbMounts, Mounts{Do: Measure, Dirs: []string{t.TempDir()}})

	assert.Equal(t, helperRun{}, runHelper(t, Args(VerbRedirect, redirect, measure...)))
	assert.Equal(t, "[0]\n", readFile(t, redirect.Out))
}

func newCertificate(t *testing.T) []byte {
	t.Helper()

	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)

	// The name takes it past 256 bytes. Any real one is longer, and so has the length of two bytes that is looked for.
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: strings.Repeat("n", 64)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	return der
}

func TestTrustGivesAStepTheExtraCertificatesAndItsOwn(t *testing.T) {
	extra, own := pemBundle([][]byte{newCertificate(t)}), pemBundle([][]byte{newCertificate(t)})
	dir := writeTree(t, map[string]string{"extra.pem": string(extra), "own.pem": string(own)})
	t.Setenv("SSL_CERT_FILE", filepath.Join(dir, "own.pem"))
	trust := Trust{Extra: filepath.Join(dir, "extra.pem"), Dir: t.TempDir(), Variables: []string{"SSL_CERT_FILE"}}

	run := runHelper(t, Args(VerbTrust, trust, "sh", "-c", `cat "$SSL_CERT_FILE"; exit 3`))
	assert.Equal(t, 3, run.exit)
	assert.Contains(t, run.stdout, string(extra))
	assert.Contains(t, run.stdout, string(own))

	run = runHelper(t, Args(VerbTrust, trust, "sh", "-c", `echo more >> "$SSL_CERT_FILE"`))
	assert.Equal(t, exitHelperFailed, run.exit)
	assert.Contains(t, run.stderr, "the step changed the file in SSL_CERT_FILE")
}

func TestAJavaTrustStoreLeavesOutADamagedCertificate(t *testing.T) {
	first, second := newCertificate(t), newCertificate(t)

	store := javaTrustStore([][]byte{first, []byte("damaged"), second})
	assert.Equal(t, [][]byte{first, second}, certificatesIn(store))
	assert.NotContains(t, string(store), "damaged")
}
