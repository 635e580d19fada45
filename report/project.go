package report

// Plan is what a run would do.
type Plan struct {
	Version int            `json:"version"`
	Project string         `json:"project"`
	Engine  string         `json:"engine"`
	Images  []PlannedImage `json:"images"` // each after its bases
	// Causes are the root causes of the steps that will or may run, the costliest first.
	Causes []Cause `json:"causes,omitempty"`
}

// PlannedImage is the plan for one image on one platform.
type PlannedImage struct {
	Name       string        `json:"name"`
	Platform   string        `json:"platform"`
	Dockerfile string        `json:"dockerfile"`
	Contract   string        `json:"contract,omitempty"`
	Bases      []Base        `json:"bases"`
	Steps      []PlannedStep `json:"steps"`
	Mounts     []Mount       `json:"mounts"`
	LeftAlone  []LeftAlone   `json:"left_alone"`
	// LeftOut lists the folders in the build contexts that Layerproof wrote, and so keeps from the steps.
	LeftOut  []string  `json:"left_out,omitempty"`
	Warnings []Problem `json:"warnings,omitempty"`
}

// PlannedStep is a step that has yet to run.
type PlannedStep struct {
	Line        int    `json:"line"`
	Stage       string `json:"stage"`
	Instruction string `json:"instruction"`
	Ships       bool   `json:"ships"`
	// Prediction is empty for a FROM, which never runs. Why is nil unless the step will or may run.
	Prediction Prediction `json:"prediction,omitempty"`
	Why        *Why       `json:"why"`
}

// Pins is the result of writing or checking a lock file.
type Pins struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	// Passed is false if the lock file was only checked, and does not match the Dockerfiles.
	Passed bool `json:"passed"`
	// Pinned has the index digest of each reference in the lock file.
	Pinned map[string]string `json:"pinned"`
	// Changes are the pins that were added, moved or dropped.
	Changes []Change `json:"changes"`
	// Stale says how a lock file that was only checked falls short.
	Stale []Problem `json:"stale,omitempty"`
}

// Repro is the result of building a project twice.
type Repro struct {
	Version int          `json:"version"`
	Project string       `json:"project"`
	Engine  string       `json:"engine"`
	Epoch   int64        `json:"epoch"`
	Passed  bool         `json:"passed"`
	Images  []ReproImage `json:"images"`
}

// ReproImage says whether the two builds of an image agree and, if not, where they first part.
type ReproImage struct {
	Name     string `json:"name"`
	Platform string `json:"platform"`
	Same     bool   `json:"same"`
	A        string `json:"a"` // the digests
	B        string `json:"b"`
	// Layer is the first that differs, and Paths is how. With no path, the same entries stand in another order.
	Layer  *Origin      `json:"layer,omitempty"`
	Paths  []PathChange `json:"paths,omitempty"`
	More   int          `json:"more,omitempty"` // paths that were left out
	Config []Change     `json:"config,omitempty"`
}
