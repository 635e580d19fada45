package report

// Doctor is what a machine has, and what to do about each gap.
type Doctor struct {
	Version int `json:"version"`
	// Ready is set if an engine answered, so that `run` can start.
	Ready bool   `json:"ready"`
	Facts []Fact `json:"facts"`
}

// Fact is one thing that `doctor` found.
type Fact struct {
	// Topic is engine, emulation, credentials, cache or disk.
	Topic string `json:"topic"`
	Found string `json:"found"`
	// Advice says what to do about a gap. It is empty if there is none.
	Advice string `json:"advice,omitempty"`
}
