package oci

import (
	"maps"
	"strings"
)

// IsOwnAnnotation reports whether Layerproof sets an annotation by itself, to record how one platform's image was made.
func IsOwnAnnotation(key string) bool {
	return strings.HasPrefix(key, "org.opencontainers.image.base.") || strings.HasPrefix(key, "dev.layerproof.")
}

// IndexAnnotations gives the annotations for an index of images: those that the user gave, and that all of them have.
// Registries show the description and the source of an image with several platforms from there.
func IndexAnnotations(images ...*Image) map[string]string {
	shared := maps.Clone(images[0].Manifest.Annotations)
	maps.DeleteFunc(shared, func(key, value string) bool {
		for _, img := range images {
			if other, ok := img.Manifest.Annotations[key]; !ok || other != value {
				return true
			}
		}
		return IsOwnAnnotation(key)
	})
	return shared
}
