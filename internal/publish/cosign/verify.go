package cosign

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// Trust says whose signature is required: that of a key, or that of an identity at an OIDC issuer.
type Trust struct {
	Key               string
	Identity, Issuer  string
	NoTransparencyLog bool
}

// Verifier accepts the signatures of one signer.
type Verifier struct {
	program Program
	flags   []string
}

// NewVerifier gives nil if trust names no signer.
func NewVerifier(program Program, trust Trust) (*Verifier, error) {
	keyless := trust.Identity != "" || trust.Issuer != ""
	switch {
	case trust.Key == "" && !keyless:
		return nil, nil
	case trust.Key != "" && keyless:
		return nil, errors.New("give either --verify-key, or --verify-identity with --verify-issuer")
	case keyless && (trust.Identity == "" || trust.Issuer == ""):
		return nil, errors.New("--verify-identity and --verify-issuer go together, since an identity means nothing without who vouches for it")
	case keyless && trust.NoTransparencyLog:
		return nil, errors.New("a keyless signature cannot be verified without the transparency log; leave out --no-transparency-log")
	}

	if err := program.checkKey("--verify-key", trust.Key); err != nil {
		return nil, err
	}
	program, err := program.find("verifying a signature")
	if err != nil {
		return nil, err
	}

	// cosign takes any flag that is not given from a variable, such as COSIGN_CHECK_CLAIMS. So all that matter are given.
	flags := []string{
		"--new-bundle-format",
		"--check-claims",
		"--key=" + trust.Key,
		"--certificate-identity=" + trust.Identity,
		"--certificate-oidc-issuer=" + trust.Issuer,
	}
	if trust.NoTransparencyLog {
		flags = append(flags, "--insecure-ignore-tlog")
	}
	return &Verifier{program: program, flags: flags}, nil
}

// Bundle is a signed statement. It has only the fields of version 0.3, and cosign is shown only these. So the statement
// that is read here is the one that cosign verifies, and no field of an older format can bring a key of its own.
type Bundle struct {
	MediaType string          `json:"mediaType"`
	Material  json.RawMessage `json:"verificationMaterial"`
	Envelope  struct {
		Statement     []byte          `json:"payload"`
		StatementType string          `json:"payloadType"`
		Signatures    json.RawMessage `json:"signatures"`
	} `json:"dsseEnvelope"`
}

// Verify succeeds if the signer signed a bundle's statement, and the statement is about the subject.
func (v *Verifier) Verify(ctx context.Context, bundle Bundle, subject digest.Digest, predicateType string) error {
	data, err := json.Marshal(bundle)
	if err != nil {
		return err
	}

	dir, err := os.MkdirTemp("", "layerproof-verify-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	file := filepath.Join(dir, "bundle.json")
	if err := os.WriteFile(file, data, 0o600); err != nil {
		return err
	}

	args := []string{
		"verify-blob-attestation",
		"--bundle=" + file,
		"--type=" + predicateType,
		"--digest=" + subject.Encoded(),
		"--digestAlg=" + subject.Algorithm().String(),
	}
	return v.program.run(ctx, append(args, v.flags...)...)
}
