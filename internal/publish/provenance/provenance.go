// Package provenance describes a build as an in-toto statement with a SLSA v1 predicate.
package provenance

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/report"
)

// The type of a statement, and that of its predicate.
const (
	InToto    = "application/vnd.in-toto+json"
	Predicate = "https://slsa.dev/provenance/v1"
)

const project = "https://github.com/layerproof/layerproof"

type object = map[string]any

func resource(name string, d digest.Digest) object {
	algorithm, hash, _ := strings.Cut(d.String(), ":")
	return object{"name": name, "digest": object{algorithm: hash}}
}

// Statement describes how the images of a run, which together are the subject, were built. It gives hashes in place of
// build arguments, whose values may be secret.
func Statement(run *report.Run, ref string, subject digest.Digest) any {
	var builds []object
	dependencies := []object{}
	for _, img := range run.Images {
		builds = append(builds, object{"image": img.Name, "platform": img.Platform, "contract": img.Contract, "fingerprint": img.Fingerprint, "inputs": img.Inputs})
		for _, base := range img.Bases {
			if base.Digest != "" {
				dependency := resource(base.Ref, digest.Digest(base.Digest))
				dependency["annotations"] = object{"platform": base.Platform, "source": base.Source}
				dependencies = append(dependencies, dependency)
			}
		}
	}
	return object{
		"_type":         "https://in-toto.io/Statement/v1",
		"subject":       []object{resource(ref[:strings.LastIndex(ref, ":")], subject)},
		"predicateType": Predicate,
		"predicate": object{
			"buildDefinition": object{
				"buildType":            project + "/blob/main/docs/publishing.md",
				"externalParameters":   object{"project": run.Project, "builds": builds},
				"internalParameters":   object{"engine": run.Engine},
				"resolvedDependencies": dependencies,
			},
			"runDetails": object{
				"builder":  object{"id": project},
				"metadata": object{"startedOn": run.Started, "finishedOn": run.Started.Add(time.Duration(run.Seconds * float64(time.Second)))},
			},
		},
	}
}

// MediaType recognises the usual attachments, so that the tools that look for them find them.
func MediaType(data []byte) string {
	var marks struct {
		SPDXVersion, BOMFormat, PredicateType string
	}
	switch err := json.Unmarshal(data, &marks); {
	case err != nil:
		return "application/octet-stream"
	case marks.SPDXVersion != "":
		return "application/spdx+json"
	case marks.BOMFormat == "CycloneDX":
		return "application/vnd.cyclonedx+json"
	case marks.PredicateType != "":
		return InToto
	}
	return "application/json"
}
