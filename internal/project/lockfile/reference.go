package lockfile

import (
	"github.com/distribution/reference"
)

// Split takes "repository:tag@digest" apart. A part that the reference lacks is empty.
func Split(ref string) (repository, tag string, pinned Digest) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ref, "", ""
	}

	if tagged, ok := named.(reference.Tagged); ok {
		tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		pinned = Digest(digested.Digest())
	}
	return reference.FamiliarName(named), tag, pinned
}

// Normalize gives the spelling under which a reference is pinned, replaced and reported.
func Normalize(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ref
	}
	return reference.FamiliarString(reference.TagNameOnly(named))
}
