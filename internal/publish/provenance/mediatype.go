package provenance

import "encoding/json"

// MediaType recognises the usual attachments, such as an SBOM, so that the tools that look for them find them.
func MediaType(data []byte) string {
	var keys struct {
		SPDXVersion, BOMFormat, PredicateType string
	}
	if err := json.Unmarshal(data, &keys); err != nil {
		return "application/octet-stream"
	}

	switch {
	case keys.SPDXVersion != "":
		return "application/spdx+json"
	case keys.BOMFormat == "CycloneDX":
		return "application/vnd.cyclonedx+json"
	case keys.PredicateType != "":
		return InToto
	}
	return "application/json"
}
