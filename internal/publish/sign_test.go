package publish_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/publish/cosign"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/pipeline"
	"github.com/layerproof/layerproof/report"
)

// keyPair is one that cosign made for a test. With a key and no transparency log, cosign contacts none of Sigstore's services.
type keyPair struct {
	t                      *testing.T
	program, dir, password string
}

func newKeyPair(t *testing.T) keyPair {
	k := keyPair{t: t, program: tool(t, "cosign"), dir: t.TempDir(), password: rand.Text()}
	out, err := k.cosign("generate-key-pair")
	require.NoError(t, err, out)
	return k
}

func (k keyPair) cosign(args ...string) (string, error) {
	cmd := exec.CommandContext(k.t.Context(), k.program, args...)
	cmd.Dir = k.dir
	cmd.Env = append(os.Environ(), "COSIGN_PASSWORD="+k.password, "DOCKER_CONFIG="+k.dir)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// verify has cosign itself read a signature from the registry.
func (k keyPair) verify(command, ref string, flags ...string) (string, error) {
	return k.cosign(append([]string{command, "--key=cosign.pub", "--insecure-ignore-tlog", ref}, flags...)...)
}

func (k keyPair) options(tag string) pipeline.Options {
	opts := options(k.t, tag)
	opts.NoTransparencyLog = true
	opts.Environment.Cosign = k.program
	opts.Environment.SecretVariable = func(string) (string, bool) { return k.password, true }
	return opts
}

func (k keyPair) publish(repository string, platforms ...built) (*report.Run, error) {
	opts := pipeline.PublishOptions{Options: k.options(repository), NoTags: true, SignKey: filepath.Join(k.dir, "cosign.key")}
	return publish(k.t, opts, platforms...)
}

func (k keyPair) promote(ref, tag string) error {
	opts := pipeline.PromoteOptions{Options: k.options(tag)}
	opts.VerifyKey = filepath.Join(k.dir, "cosign.pub")
	_, err := promote(k.t, ref, opts)
	return err
}

func TestCosignAcceptsWhatWasSignedAndPromoted(t *testing.T) {
	t.Parallel()
	key := newKeyPair(t)

	onEachRegistry(t, func(t *testing.T, start func() *server) {
		key := key
		key.t = t
		staging, release := start(), start()
		staging.immutable = true
		release.immutable = true

		run, err := key.publish(staging.address+"/app", twoPlatforms("one")...)
		require.NoError(t, err)
		staged := staging.address + "/app@" + run.Published[0].Digest
		require.NoError(t, key.promote(staged, release.address+"/app:1"))

		for _, ref := range []string{staged, release.address + "/app:1", release.address + "/app@" + run.Images[1].Digest} {
			out, err := key.verify("verify", ref)
			require.NoError(t, err, out)
			assert.Contains(t, out, cosign.SignaturePredicate)

			out, err = key.verify("verify-attestation", ref, "--type=slsaprovenance1")
			require.NoError(t, err, out)
		}
	})
}

func TestARequiredSignatureCoversTheImageAndItsReport(t *testing.T) {
	t.Parallel()
	ours, theirs := newKeyPair(t), newKeyPair(t)
	repository := serve(t, inProcess(false)).address + "/app"
	tag := repository + ":1"
	signed := func(key keyPair, platform built) (string, *report.Run) {
		run, err := key.publish(repository, platform)
		require.NoError(t, err)
		return repository + "@" + run.Published[0].Digest, run
	}

	unsigned := stage(t, repository, twoPlatforms("unsigned")[0])
	require.ErrorContains(t, ours.promote(unsigned, tag), "lacks the required signature: no signed provenance")

	foreign, foreignRun := signed(theirs, twoPlatforms("theirs")[0])
	require.ErrorContains(t, ours.promote(foreign, tag), "lacks the required signature: cosign: ")

	// We signed an image of which nothing was checked, and someone attaches a report that says otherwise.
	unchecked, run := signed(ours, built{architecture: "amd64", content: "unchecked"})
	run.Images[0].Checks = passedCheck
	attachByHand(t, unchecked, registry.Artifact{Type: build.ReportType, Data: imagetest.JSON(run)})
	require.ErrorContains(t, ours.promote(unchecked, tag), "no signed provenance names its report")

	// A report of two platforms is signed for their index. It is no signature of one of them alone.
	pair, err := theirs.publish(repository+"-pair", twoPlatforms("unsigned")...)
	require.NoError(t, err)
	for _, content := range referrers(t, repository+"-pair", pair.Published[0].Digest) {
		kind := build.ReportType
		if strings.Contains(content, "dsseEnvelope") {
			kind = cosign.BundleType
		}
		attachByHand(t, unsigned, registry.Artifact{Type: kind, Data: []byte(content)})
	}
	require.ErrorContains(t, theirs.promote(unsigned, tag), "lacks the required signature: cosign: ")
	requireNoTag(t, tag)

	require.NoError(t, theirs.promote(foreign, tag))
	assert.Equal(t, foreignRun.Published[0].Digest, digestOf(t, tag))
}

func TestASignatureThatCannotBeAddedIsAnError(t *testing.T) {
	t.Parallel()
	key := newKeyPair(t)
	s := serve(t, inProcess(false))
	s.immutable = true
	repository := s.address + "/app"

	stage(t, repository, twoPlatforms("unsigned")[0])
	_, err := key.publish(repository, twoPlatforms("unsigned")[0])
	require.ErrorContains(t, err, "the signature cannot be added")

	for range 2 {
		_, err = key.publish(repository, twoPlatforms("signed")[0])
		require.NoError(t, err)
	}

	key.password = "wrong"
	_, err = key.publish(repository, twoPlatforms("other")[0])
	require.ErrorContains(t, err, "decryption failed")
}
