package phrase

import "github.com/layerproof/layerproof/report"

var places = map[report.From]string{
	report.FromRegistry: "from a registry",
	report.FromDocker:   "from Docker",
	report.FromArchive:  "from an archive",
	report.FromFolder:   "from an OCI folder",
}

// From says where an image came from. It is "" for one that was built, which its steps show, and in a report that does not say.
func From(from report.From) string { return places[from] }
