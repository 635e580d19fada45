package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/publish/cosign"
	"github.com/layerproof/layerproof/internal/publish/provenance"
	"github.com/layerproof/layerproof/report"
)

// ReportType is the artifact type of the report that is attached to a published image.
const ReportType = "application/vnd.layerproof.report.v1+json"

// AttachedReport is a report that `publish` left with an image.
type AttachedReport struct {
	Run    report.Run
	digest digest.Digest // of its bytes, by which the provenance names it
}

// RecordOf gives what the report says of a platform's manifest, or nil.
func (a AttachedReport) RecordOf(manifest ocispec.Descriptor) *report.Image {
	at := slices.IndexFunc(a.Run.Images, func(img report.Image) bool { return img.Digest == manifest.Digest.String() })
	if at < 0 {
		return nil
	}
	return &a.Run.Images[at]
}

// AttachedReports gives the reports of an index or a manifest in the repository of ref, the latest first. It leaves out any
// that this release cannot read, so that one such does not hide the rest.
func AttachedReports(ctx context.Context, ws *workspace.Workspace, ref string, subject ocispec.Descriptor) ([]AttachedReport, error) {
	files, err := ws.Registry.AttachedFiles(ctx, ref, subject, ReportType)
	if err != nil {
		return nil, err
	}

	var reports []AttachedReport
	for _, data := range files {
		attached := AttachedReport{digest: digest.FromBytes(data)}
		if json.Unmarshal(data, &attached.Run) == nil && attached.Run.Version == report.Version {
			reports = append(reports, attached)
		}
	}

	slices.SortStableFunc(reports, func(a, b AttachedReport) int { return b.Run.Started.Compare(a.Run.Started) })
	return reports, nil
}

// ErrUnsigned marks an image whose attachments could be read, and lack the signature that is required.
var ErrUnsigned = errors.New("it lacks the required signature")

// FirstSigned gives the first of some reports, of which there is at least one, that a verifier accepts. A nil verifier
// accepts any.
//
// A signature of the image alone would not do, since whoever can push could attach another report to a signed image. So
// what is verified is the provenance, which names both the image and its report by their digests.
func FirstSigned(ctx context.Context, ws *workspace.Workspace, verifier *cosign.Verifier, ref string, subject ocispec.Descriptor, reports []AttachedReport) (AttachedReport, error) {
	if verifier == nil {
		return reports[0], nil
	}
	files, err := ws.Registry.AttachedFiles(ctx, ref, subject, cosign.BundleType)
	if err != nil {
		return AttachedReport{}, err
	}

	reason := errors.New("no signed provenance names its report, as `publish --sign` would")
	for _, attached := range reports {
		for _, data := range files {
			var bundle cosign.Bundle
			if json.Unmarshal(data, &bundle) != nil || !provenance.NamesReport(bundle.Envelope.Statement, attached.digest) {
				continue
			}

			reason = verifier.Verify(ctx, bundle, subject.Digest, provenance.Predicate)
			if reason == nil {
				return attached, nil
			}
		}
	}
	return AttachedReport{}, fmt.Errorf("%w: %w", ErrUnsigned, reason)
}
