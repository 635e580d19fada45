package report

// Comparison is the result of building two sides repeatedly.
type Comparison struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	// Passed is true if every run ended, no gate fired and B meets its contracts.
	Passed bool `json:"passed"`
	// Error says why the comparison ended early. The samples that were finished are kept.
	Error      *Problem          `json:"error,omitempty"`
	A          Side              `json:"a"`
	B          Side              `json:"b"`
	Conditions Conditions        `json:"conditions"`
	Images     []ImageComparison `json:"images"`
	// Added are the images that only B has. There is nothing to compare them with, but they must meet their contracts.
	Added []AddedImage `json:"added,omitempty"`
	Gates []Gate       `json:"gates"`
}

// AddedImage is an image that only B has.
type AddedImage struct {
	Name     string          `json:"name"`
	Platform string          `json:"platform"`
	Contract *ContractResult `json:"contract"` // nil if it has none
}

// Side is one of the two things compared.
type Side struct {
	Name      string   `json:"name"`
	Commit    string   `json:"commit,omitempty"`
	BuildArgs []string `json:"build_args,omitempty"`
	Caches    bool     `json:"caches"`
}

// Conditions are what both sides were built under.
type Conditions struct {
	Engine string `json:"engine"`
	CPUs   int    `json:"cpus"` // of the machine that sealed the images
	// Mode is cold, warm or edit.
	Mode string `json:"mode"`
	Edit string `json:"edit,omitempty"`
	// Runs is how many samples were asked of each side, and Order has a letter for each that was taken.
	Runs  int    `json:"runs"`
	Order string `json:"order"`
	// Confidence is that of the intervals, and Alpha the p-value below which a difference counts.
	Confidence float64 `json:"confidence"`
	Alpha      float64 `json:"alpha"`
	// Bases has the digest of each outside image.
	Bases map[string]string `json:"bases"`
	// Unmatched states each way in which the sides' conditions differ.
	Unmatched []string `json:"unmatched"`
}

// ImageComparison compares one image on one platform.
type ImageComparison struct {
	Name     string `json:"name"`
	Platform string `json:"platform"`
	// Sizes are named download, stored, visible and hidden.
	Sizes []SizeChange `json:"sizes"`
	// Update is what someone who has A downloads to get B.
	Update *Update `json:"update"`
	// Folders, in stored bytes, and Packages explain the change in size.
	Folders   []FolderChange   `json:"folders"`
	Packages  []Change         `json:"packages"`
	Total     Measure          `json:"total"` // build, export and seal
	Phases    []Measure        `json:"phases"`
	Steps     []StepComparison `json:"steps"`
	ContractA *ContractResult  `json:"contract_a"` // nil if the side has no contract
	ContractB *ContractResult  `json:"contract_b"`
}

// SizeChange is a size on each side.
type SizeChange struct {
	Name    string   `json:"name"`
	A       int64    `json:"a"`
	B       int64    `json:"b"`
	Percent *float64 `json:"percent"` // nil if A is zero and B is not
}

// ContractResult is the verdict of one side's contract.
type ContractResult struct {
	Status  Status    `json:"status"`
	Checks  []Check   `json:"checks"`
	Skipped []Skipped `json:"skipped,omitempty"`
}

// StepComparison is a step of either side, with its counterpart if it has one.
type StepComparison struct {
	A          *StepRef `json:"a"`
	B          *StepRef `json:"b"`
	Time       Measure  `json:"time"`
	CPU        *Measure `json:"cpu,omitempty"`
	PeakMemory *Measure `json:"peak_memory,omitempty"`
}

// StepRef is a step of one side.
type StepRef struct {
	File        string `json:"file"`
	Line        int    `json:"line"`
	Instruction string `json:"instruction"`
	Bytes       *int64 `json:"bytes"`
}

// Measure is a quantity that was sampled on each side.
type Measure struct {
	Name    string   `json:"name"`
	Unit    string   `json:"unit"` // seconds or bytes
	A       *Summary `json:"a"`
	B       *Summary `json:"b"`
	Percent *float64 `json:"percent"` // the change in the median
	P       *float64 `json:"p"`
	Verdict Verdict  `json:"verdict"`
}

// Summary is the samples of one side.
type Summary struct {
	Median float64 `json:"median"`
	// Low and High bound the median. They are nil if there are too few samples for that.
	Low     *float64  `json:"low"`
	High    *float64  `json:"high"`
	Samples []float64 `json:"samples"`
}

// Verdict is what the samples show of B, compared with A.
type Verdict string

// The verdicts on a Measure.
const (
	More    Verdict = "more"
	Less    Verdict = "less"
	Noise   Verdict = "noise"
	TooFew  Verdict = "too-few-runs"
	OneSide Verdict = "one-side"
)

// Gate is a limit on how much B may exceed A.
type Gate struct {
	Name    string `json:"name"` // max-size-increase or max-time-increase
	Image   string `json:"image"`
	Limit   string `json:"limit"`
	Passed  bool   `json:"passed"`
	Message string `json:"message"`
}
