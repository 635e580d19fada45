// Package update works out what someone who has one release of an image downloads to get the next.
//
// The two figures come from the manifests and configs alone. To say how much of the download is content that the user
// has already, it also reads the layers in which the two releases differ.
package update

import (
	"context"
	"fmt"

	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

// mostPackages is how many packages a report lists. One install can bring a thousand.
const mostPackages = 25

// Release is an image that users already have.
type Release struct {
	// Name is what reports call it.
	Name  string
	Image *oci.Image
}

// Measure gives the update from a release to an image. It fails only if the image itself cannot be read.
func Measure(ctx context.Context, img *image.Image, since Release) (*report.Update, error) {
	result := &report.Update{
		Since:       since.Name,
		SinceDigest: since.Image.Descriptor.Digest.String(),
		ChainBytes:  chainBytes(img.OCI(), since.Image),
	}

	fetched := Fetched(img.OCI(), since.Image)
	for _, layer := range fetched {
		result.Bytes += img.OCI().Manifest.Layers[layer].Size
	}
	if len(fetched) == 0 {
		result.Unchanged = new(int64(0))
		return result, nil
	}

	parts := shareOut(img, fetched)
	unread, err := markUnchanged(ctx, img, since.Image, parts)
	if err != nil {
		return nil, err
	}
	if unread != nil {
		result.Note = fmt.Sprintf("how much is unchanged is not known, since the layers of %s could not be read: %v", since.Name, unread)
	}

	known := unread == nil
	result.Unchanged = sum(parts).unchangedIf(known)
	result.Lines = byLine(parts, known)

	owners, err := img.OwnersAbove(ctx, untouchedBase(img, fetched))
	if err != nil {
		return nil, err
	}
	packages := byPackage(parts, owners, known)
	result.Packages = packages[:min(len(packages), mostPackages)]
	result.MorePackages = len(packages) - len(result.Packages)
	return result, nil
}

// Fetched lists the layers, counted from 0, whose blobs the old image lacks. A blob that is there twice is fetched once.
func Fetched(img, old *oci.Image) []int {
	have := map[digest.Digest]bool{}
	for _, layer := range old.Manifest.Layers {
		have[layer.Digest] = true
	}

	var fetched []int
	for i, layer := range img.Manifest.Layers {
		if !have[layer.Digest] {
			fetched = append(fetched, i)
		}
		have[layer.Digest] = true
	}
	return fetched
}

// Lines says which instructions wrote some layers, largest part first. It reads no layer.
func Lines(img *image.Image, layers []int) []report.UpdateLine {
	return byLine(shareOut(img, layers), false)
}

// untouchedBase counts the first layers whose packages cannot be in the update, and whose lists of files are then not
// worth reading. A stable layer may hold the list of a package whose files are in another.
func untouchedBase(img *image.Image, fetched []int) int {
	count := 0
	for count < fetched[0] && !img.Regrouped(count) {
		count++
	}
	return count
}

// chainBytes follows Docker's classic store. That knows a layer by its diff ID and those of all the layers beneath it,
// so it fetches everything from the first difference on, and does not mind how the layers before it were compressed.
func chainBytes(img, old *oci.Image) int64 {
	now, before := img.Config.RootFS.DiffIDs, old.Config.RootFS.DiffIDs
	shared := 0
	for shared < min(len(now), len(before)) && now[shared] == before[shared] {
		shared++
	}

	var bytes int64
	counted := map[digest.Digest]bool{}
	for _, layer := range img.Manifest.Layers[shared:] {
		if !counted[layer.Digest] {
			bytes += layer.Size
		}
		counted[layer.Digest] = true
	}
	return bytes
}
