package report

// From says where the image that a result is about came from. Documents of the first release leave it out.
type From string

// The places that an image can come from.
const (
	FromBuild    From = "build"
	FromRegistry From = "registry"
	FromDocker   From = "docker-daemon"
	FromArchive  From = "archive"
	FromFolder   From = "folder"
)

// Loaded is a checked image that was put into Docker.
type Loaded struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
	// ID is the one that Docker shows.
	ID string `json:"id"`
	// Platforms are those that Docker now has. Its classic store holds only one under a tag.
	Platforms []string `json:"platforms"`
	// Sent is the bytes of the layers that Docker lacked.
	Sent int64 `json:"sent"`
}
