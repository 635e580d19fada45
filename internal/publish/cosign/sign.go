package cosign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// SignaturePredicate marks the statement that says nothing but that its subject is signed. `cosign sign` makes the same.
const SignaturePredicate = "https://sigstore.dev/cosign/sign/v1"

// Signer signs with a key or, without one, with a certificate for the identity of the CI job.
type Signer struct {
	program Program
	flags   []string
}

// NewSigner takes a key as cosign does, or "" for keyless signing.
func NewSigner(program Program, key string, noTransparencyLog bool) (*Signer, error) {
	if key == "" && noTransparencyLog {
		return nil, errors.New("a keyless signature cannot be verified without the transparency log; give --sign-key, or leave out --no-transparency-log")
	}
	if err := program.checkKey("--sign-key", key); err != nil {
		return nil, err
	}
	program, err := program.find("--sign")
	if err != nil {
		return nil, err
	}

	flags := []string{"--yes", "--new-bundle-format"}
	if key != "" {
		flags = append(flags, "--key="+key)
	}
	if noTransparencyLog {
		// Sigstore's signing config would have to be downloaded, and names the log.
		flags = append(flags, "--use-signing-config=false", "--tlog-upload=false")
	}
	return &Signer{program: program, flags: flags}, nil
}

// Sign gives the bundle of an in-toto statement.
func (s *Signer) Sign(ctx context.Context, statement []byte) ([]byte, error) {
	dir, err := os.MkdirTemp("", "layerproof-sign-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	input := filepath.Join(dir, "statement.json")
	output := filepath.Join(dir, "bundle.json")
	if err := os.WriteFile(input, statement, 0o600); err != nil {
		return nil, err
	}

	args := append([]string{"attest-blob", "--statement=" + input, "--bundle=" + output}, s.flags...)
	if err := s.program.run(ctx, args...); err != nil {
		return nil, fmt.Errorf("%w; signing needs cosign 3 or later, and a key with its password in COSIGN_PASSWORD or the job's OIDC token", err)
	}
	return os.ReadFile(output)
}

// SignDigest gives the bundle that `cosign verify` looks for.
func (s *Signer) SignDigest(ctx context.Context, subject digest.Digest) ([]byte, error) {
	statement, err := json.Marshal(map[string]any{
		"_type":         "https://in-toto.io/Statement/v1",
		"subject":       []any{map[string]any{"digest": map[digest.Algorithm]string{subject.Algorithm(): subject.Encoded()}}},
		"predicateType": SignaturePredicate,
		"predicate":     map[string]any{},
	})
	if err != nil {
		return nil, err
	}
	return s.Sign(ctx, statement)
}

// Annotations gives those that Sigstore's specification puts on the manifest of a bundle.
func Annotations(predicateType string) map[string]string {
	return map[string]string{
		"dev.sigstore.bundle.content":       "dsse-envelope",
		"dev.sigstore.bundle.predicateType": predicateType,
	}
}
