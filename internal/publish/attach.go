package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/publish/cosign"
	"github.com/layerproof/layerproof/internal/publish/provenance"
	"github.com/layerproof/layerproof/internal/publish/registry"
	"github.com/layerproof/layerproof/report"
)

// attach gives a manifest or an index its referrers: the run's report, its provenance, any signatures, and the user's
// files. The run has the subject's platforms and no others.
func (p *Publisher) attach(ctx context.Context, repository string, subject ocispec.Descriptor, run report.Run, files []registry.Artifact) error {
	if p.opts.NoAttachments {
		return nil
	}

	artifacts, err := p.describe(ctx, repository, subject.Digest, run)
	if err != nil {
		return err
	}
	return explainAttachError(p.ws.Registry.Attach(ctx, repository, subject, append(artifacts, files...)...))
}

// describe gives the artifacts that we make ourselves.
func (p *Publisher) describe(ctx context.Context, repository string, subject digest.Digest, run report.Run) ([]registry.Artifact, error) {
	run.Images = slices.Clone(run.Images)
	for i := range run.Images {
		// These serve only to join folders and to compare runs, and each would double the report's size.
		run.Images[i].Sources = nil
		run.Images[i].Record = nil
	}

	var record, statement bytes.Buffer
	if err := output.JSON(&record, run); err != nil {
		return nil, err
	}
	described := provenance.Subject{Repository: repository, Digest: subject, Report: digest.FromBytes(record.Bytes())}
	if err := output.JSON(&statement, provenance.Statement(&run, described)); err != nil {
		return nil, err
	}

	artifacts := []registry.Artifact{
		{Type: build.ReportType, Name: provenance.ReportName, Data: record.Bytes()},
		{
			Type:        provenance.InToto,
			Name:        "provenance.json",
			Data:        statement.Bytes(),
			Annotations: map[string]string{"in-toto.io/predicate-type": provenance.Predicate},
		},
	}
	if p.signer == nil {
		return artifacts, nil
	}

	signatures, err := p.sign(ctx, subject, statement.Bytes())
	return append(artifacts, signatures...), err
}

// sign gives the signature of a digest, and that of its provenance.
func (p *Publisher) sign(ctx context.Context, subject digest.Digest, statement []byte) ([]registry.Artifact, error) {
	signature, err := p.signer.SignDigest(ctx, subject)
	if err != nil {
		return nil, err
	}
	attestation, err := p.signer.Sign(ctx, statement)
	if err != nil {
		return nil, err
	}

	bundle := func(name, predicate string, data []byte) registry.Artifact {
		return registry.Artifact{Type: cosign.BundleType, Name: name, Data: data, Annotations: cosign.Annotations(predicate), EmptyConfig: true}
	}
	return []registry.Artifact{
		bundle("signature.sigstore.json", cosign.SignaturePredicate, signature),
		bundle("provenance.sigstore.json", provenance.Predicate, attestation),
	}, nil
}

// explainAttachError is for a registry that has just taken the image, so the name and the credentials are not at fault.
func explainAttachError(err error) error {
	return registry.WithHint(err, "it took the image but not an attachment, so give --no-attachments if it takes only images")
}

// warnIfKept turns a list of referrers that could not be rewritten into a warning, since the image has its earlier ones.
// That will not do if those have no signature, and one was to be added: the command would succeed with an unsigned image.
func warnIfKept(err error, img *report.Image) error {
	kept, ok := errors.AsType[*registry.KeptError](err)
	if !ok {
		return err
	}
	if slices.Contains(kept.Missing, cosign.BundleType) {
		return fmt.Errorf("the signature cannot be added: %w; delete that tag, or let tags that start with sha256- be rewritten", kept)
	}

	warn(img, fmt.Sprintf("%v; the image keeps its earlier attachments, and clients will not find the new ones", kept))
	return nil
}
