// Package provenance describes a build as an in-toto statement with a SLSA v1 predicate.
package provenance

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	slsa "github.com/in-toto/attestation/go/predicates/provenance/v1"
	intoto "github.com/in-toto/attestation/go/v1"
	"github.com/opencontainers/go-digest"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/layerproof/layerproof/report"
)

// The media type of a statement, and the type of its predicate.
const (
	InToto    = "application/vnd.in-toto+json"
	Predicate = "https://slsa.dev/provenance/v1"
)

const (
	builderID = "https://github.com/layerproof/layerproof"
	buildType = builderID + "/blob/main/docs/publishing.md"
)

// ReportName is what the report is called among the byproducts.
const ReportName = "report.json"

// Subject is the index or manifest that a statement is about.
type Subject struct {
	Repository string
	Digest     digest.Digest
	// Report is the digest of the report that is attached to it. A signature of the statement thus covers the report too.
	Report digest.Digest
}

// Statement describes how the images of a run were built, which together are the subject. It gives hashes in place of
// build arguments, whose values may be secret.
func Statement(run *report.Run, subject Subject) json.Marshaler {
	return statement{run: run, subject: subject}
}

// NamesReport reports whether some JSON is a statement of provenance that has a report among its byproducts.
func NamesReport(data []byte, reportDigest digest.Digest) bool {
	var s struct {
		PredicateType string
		Predicate     struct {
			RunDetails struct {
				Byproducts []struct {
					Name   string
					Digest map[digest.Algorithm]string
				}
			}
		}
	}
	if json.Unmarshal(data, &s) != nil || s.PredicateType != Predicate {
		return false
	}

	for _, byproduct := range s.Predicate.RunDetails.Byproducts {
		if byproduct.Name == ReportName && byproduct.Digest[reportDigest.Algorithm()] == reportDigest.Encoded() {
			return true
		}
	}
	return false
}

// statement lets encoding/json write in-toto's types. They are protocol buffers, whose JSON only protojson gets right.
type statement struct {
	run     *report.Run
	subject Subject
}

func (s statement) MarshalJSON() ([]byte, error) {
	predicate, err := predicateOf(s.run, s.subject.Report)
	if err != nil {
		return nil, err
	}

	return protojson.Marshal(&intoto.Statement{
		Type:          intoto.StatementTypeUri,
		Subject:       []*intoto.ResourceDescriptor{resource(s.subject.Repository, s.subject.Digest)},
		PredicateType: Predicate,
		Predicate:     predicate,
	})
}

// predicateOf gives the provenance as a free-form object, which is how a statement holds any kind of predicate.
func predicateOf(run *report.Run, reportDigest digest.Digest) (*structpb.Struct, error) {
	definition, err := buildDefinition(run)
	if err != nil {
		return nil, err
	}

	data, err := protojson.Marshal(&slsa.Provenance{BuildDefinition: definition, RunDetails: runDetails(run, reportDigest)})
	if err != nil {
		return nil, err
	}
	predicate := &structpb.Struct{}
	if err := predicate.UnmarshalJSON(data); err != nil {
		return nil, err
	}

	// protojson leaves an empty list out, but readers of our statements count on this one, even for `FROM scratch`.
	if len(definition.GetResolvedDependencies()) == 0 {
		fields := predicate.GetFields()["buildDefinition"].GetStructValue().GetFields()
		fields["resolvedDependencies"] = structpb.NewListValue(&structpb.ListValue{})
	}
	return predicate, nil
}

// parameters are the externalParameters of our build type. SLSA leaves their shape to each builder.
type parameters struct {
	Project string  `json:"project"`
	Builds  []build `json:"builds"`
}

type build struct {
	Image       string            `json:"image"`
	Platform    string            `json:"platform"`
	Contract    string            `json:"contract"`
	Fingerprint string            `json:"fingerprint"`
	Inputs      map[string]string `json:"inputs"`
	Checkout    *report.Checkout  `json:"checkout,omitempty"`
}

func buildDefinition(run *report.Run) (*slsa.BuildDefinition, error) {
	external, err := toStruct(parametersOf(run))
	if err != nil {
		return nil, err
	}
	internal, err := toStruct(map[string]string{"engine": run.Engine})
	if err != nil {
		return nil, err
	}
	bases, err := dependencies(run)
	if err != nil {
		return nil, err
	}
	sources, err := commits(run)
	if err != nil {
		return nil, err
	}

	return &slsa.BuildDefinition{
		BuildType:            buildType,
		ExternalParameters:   external,
		InternalParameters:   internal,
		ResolvedDependencies: append(bases, sources...),
	}, nil
}

func parametersOf(run *report.Run) parameters {
	p := parameters{Project: run.Project}
	for _, img := range run.Images {
		p.Builds = append(p.Builds, build{
			Image:       img.Name,
			Platform:    img.Platform,
			Contract:    img.Contract,
			Fingerprint: img.Fingerprint,
			Inputs:      img.Inputs,
			Checkout:    img.Checkout,
		})
	}
	return p
}

// dependencies lists the bases of every image. A folder that stood in for one has no digest, and is left out.
func dependencies(run *report.Run) ([]*intoto.ResourceDescriptor, error) {
	var all []*intoto.ResourceDescriptor
	for _, img := range run.Images {
		for _, base := range img.Bases {
			if base.Digest == "" {
				continue
			}

			annotations, err := toStruct(map[string]string{"platform": base.Platform, "source": base.Source})
			if err != nil {
				return nil, err
			}
			dependency := resource(base.Ref, digest.Digest(base.Digest))
			dependency.Annotations = annotations
			all = append(all, dependency)
		}
	}
	return all, nil
}

// commits lists each commit that an image was built from once, in the form that SLSA gives for git.
func commits(run *report.Run) ([]*intoto.ResourceDescriptor, error) {
	var all []*intoto.ResourceDescriptor
	for _, img := range run.Images {
		c := img.Checkout
		if c == nil || c.Commit == "" {
			continue
		}

		annotations, err := toStruct(map[string]any{"source": "git", "dirty": c.Dirty})
		if err != nil {
			return nil, err
		}
		commit := &intoto.ResourceDescriptor{Name: "source", Digest: map[string]string{"gitCommit": c.Commit}, Annotations: annotations}
		if c.Repository != "" {
			commit.Uri = "git+" + c.Repository
		}

		if !slices.ContainsFunc(all, func(other *intoto.ResourceDescriptor) bool { return proto.Equal(other, commit) }) {
			all = append(all, commit)
		}
	}
	return all, nil
}

func runDetails(run *report.Run, reportDigest digest.Digest) *slsa.RunDetails {
	finished := run.Started.Add(time.Duration(run.Seconds * float64(time.Second)))
	return &slsa.RunDetails{
		Builder: &slsa.Builder{Id: builderID},
		Metadata: &slsa.BuildMetadata{
			InvocationId: workflowRun(run),
			StartedOn:    timestamppb.New(run.Started),
			FinishedOn:   timestamppb.New(finished),
		},
		Byproducts: []*intoto.ResourceDescriptor{resource(ReportName, reportDigest)},
	}
}

// workflowRun gives that of the first image that has one. The parameters have each image's own.
func workflowRun(run *report.Run) string {
	for _, img := range run.Images {
		if img.Checkout != nil && img.Checkout.Run != "" {
			return img.Checkout.Run
		}
	}
	return ""
}

func resource(name string, d digest.Digest) *intoto.ResourceDescriptor {
	algorithm, hash, _ := strings.Cut(d.String(), ":")
	return &intoto.ResourceDescriptor{Name: name, Digest: map[string]string{algorithm: hash}}
}

// toStruct gives the JSON form of a value as a free-form object.
func toStruct(value any) (*structpb.Struct, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}

	object := &structpb.Struct{}
	return object, object.UnmarshalJSON(data)
}
