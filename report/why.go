package report

// Why says what made a step run, as compared with an earlier run. It has the names of what changed, and never a value.
type Why struct {
	// Text is the reasons in a line.
	Text string `json:"text"`
	// Reasons has at least one. What changed comes before the steps that this one follows.
	Reasons []Reason `json:"reasons"`
}

// ReasonKind sorts the reasons why a step runs.
type ReasonKind string

// The kinds of reason.
const (
	// ReasonFiles is for the files of a build context that the step reads.
	ReasonFiles ReasonKind = "files"
	// ReasonArgument is for an ARG, and ReasonVariable for an ENV.
	ReasonArgument ReasonKind = "argument"
	ReasonVariable ReasonKind = "variable"
	// ReasonInstruction is for a line that is new or was edited, and for one above it that was removed or moved.
	ReasonInstruction ReasonKind = "instruction"
	// ReasonBase is for an image that the step starts from or copies from.
	ReasonBase ReasonKind = "base"
	// ReasonSetting is for what is not in the Dockerfile, such as the cache mounts or the CA bundle.
	ReasonSetting ReasonKind = "setting"
	// ReasonFollows is for a step that builds on another that ran.
	ReasonFollows ReasonKind = "follows"
	// ReasonDownload is for an ADD without a checksum, whose bytes only the engine sees.
	ReasonDownload ReasonKind = "download"
	// ReasonUnfinished is for a step that failed or was stopped in the earlier run.
	ReasonUnfinished ReasonKind = "unfinished"
	// ReasonNotCached means that nothing changed, so the engine's cache did not have the step.
	ReasonNotCached ReasonKind = "not-cached"
	// ReasonNoEarlierRun means that there is nothing to compare with.
	ReasonNoEarlierRun ReasonKind = "no-earlier-run"
	// ReasonUnknown means that the earlier run recorded too little to tell.
	ReasonUnknown ReasonKind = "unknown"
)

// Reason is one thing that made a step run.
type Reason struct {
	Kind ReasonKind `json:"kind"`
	Text string     `json:"text"`
	// Name is that of the argument, the variable, the base or the setting.
	Name string `json:"name,omitempty"`
	// Line is the one that the step follows.
	Line int `json:"line,omitempty"`
	// Files are the first few that differ, and More counts the rest.
	Files []FileChange `json:"files,omitempty"`
	More  int          `json:"more,omitempty"`
}

// FileChange is a file of a build context that differs from the earlier run's.
type FileChange struct {
	Path string `json:"path"`
	// Change is "changed", "added", "removed" or "mode". After an edit of the ignore file, it is "ignored" or "unignored".
	Change string `json:"change"`
}

// Cause is a root cause: a reason that made a step run, with all that ran because of that step, in any image. Each step
// counts towards one cause only.
type Cause struct {
	Why
	// Image, Platform, File, Line and Instruction give the first step that it made run. If it set steps off in several
	// places, this is the one that cost most, and Elsewhere counts the others.
	Image       string `json:"image"`
	Platform    string `json:"platform"`
	File        string `json:"file"`
	Line        int    `json:"line"`
	Instruction string `json:"instruction"`
	Elsewhere   int    `json:"elsewhere,omitempty"`

	// Steps, Seconds and Bytes are what it cost: the steps, their time, and the stored bytes of their layers. A plan has
	// the figures of when those steps last ran, as far as they are known.
	Steps   int     `json:"steps"`
	Seconds float64 `json:"seconds"`
	Bytes   int64   `json:"bytes"`
	// Advice says what to move or to ignore, so that the same change costs less next time.
	Advice []string `json:"advice,omitempty"`
}

// Prediction says whether a run would carry a step out, if the engine still has what it has built.
type Prediction string

// The predictions. MayRun is for a step that depends on what only a build can tell, such as the files that another
// stage makes.
const (
	WillRun    Prediction = "run"
	MayRun     Prediction = "maybe"
	WillNotRun Prediction = "cached"
)

// ChainLink is a stretch of the chain of work that set a run's total time. Each had to wait for the one before it.
type ChainLink struct {
	// Kind is "step", or one of "prepare", "pull", "engine", "export", "seal", "checks" and "write". To prepare is to plan,
	// and to fetch outside bases. The engine's time is that of a build outside its steps, such as for sending the context.
	Kind string `json:"kind"`
	// Image and Platform are empty for what belongs to the whole run.
	Image    string `json:"image,omitempty"`
	Platform string `json:"platform,omitempty"`
	// File, Line and Instruction are those of a step.
	File        string  `json:"file,omitempty"`
	Line        int     `json:"line,omitempty"`
	Instruction string  `json:"instruction,omitempty"`
	Seconds     float64 `json:"seconds"`
}
