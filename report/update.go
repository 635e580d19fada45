package report

// Update is what someone who has an earlier release downloads to get an image.
type Update struct {
	// Since names the earlier release, and SinceDigest is that of its manifest for the platform.
	Since       string `json:"since"`
	SinceDigest string `json:"since_digest"`
	// Bytes are the compressed layers whose digests the earlier release lacks. containerd fetches these.
	Bytes int64 `json:"bytes"`
	// ChainBytes are the compressed layers from the first one that differs. Docker's classic store fetches these.
	ChainBytes int64 `json:"chain_bytes"`

	// Unchanged is the part of Bytes that is files whose content the earlier release has too. It is nil if the layers
	// of that release could not be read, and Note then says why.
	//
	// A layer is compressed whole. So this figure and those below share a layer's bytes out among its files, by size.
	Unchanged *int64 `json:"unchanged"`
	Note      string `json:"note,omitempty"`
	// Lines and Packages say what costs the Bytes, largest first.
	Lines    []UpdateLine    `json:"lines,omitempty"`
	Packages []UpdatePackage `json:"packages,omitempty"`
	// MorePackages counts the smaller packages that were left out.
	MorePackages int `json:"more_packages,omitempty"`
}

// UpdateLine is the part of an update that one instruction wrote. If that is in several layers, Layer is the first.
type UpdateLine struct {
	Origin
	Bytes     int64  `json:"bytes"`
	Unchanged *int64 `json:"unchanged"`
}

// UpdatePackage is the part of an update that is one package's files.
type UpdatePackage struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
	Version   string `json:"version"`
	Bytes     int64  `json:"bytes"`
	Unchanged *int64 `json:"unchanged"`
}
