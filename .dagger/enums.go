package main

// Verdict says whether what was checked holds.
type Verdict string

const (
	// Everything holds.
	VerdictPass Verdict = "pass"
	// A contract is broken, a gate fired, or two images differ.
	VerdictFail Verdict = "fail"
	// There is no verdict, since the job could not be done.
	VerdictError Verdict = "error"
)

// StepStatus says what became of a step.
type StepStatus string

const (
	// The step ran.
	StepStatusRan StepStatus = "ran"
	// The engine had the step in its cache.
	StepStatusCached StepStatus = "cached"
	// The step finished, and the engine cannot say whether from its cache.
	StepStatusDone StepStatus = "done"
	// The step failed.
	StepStatusFailed StepStatus = "failed"
	// The step did not finish, since the build ended first.
	StepStatusStopped StepStatus = "stopped"
)

// CompareMode says what the timed builds of a comparison start from.
type CompareMode string

const (
	// No layers are cached, and the cache mounts are empty.
	CompareModeCold CompareMode = "cold"
	// No layers are cached, and the cache mounts are filled.
	CompareModeWarm CompareMode = "warm"
	// Everything is cached, and one file changes.
	CompareModeEdit CompareMode = "edit"
)

// CacheMounts says whether package managers' caches go on mounts.
type CacheMounts string

const (
	// The caches go on mounts.
	CacheMountsOn CacheMounts = "on"
	// The Dockerfile is built as it stands.
	CacheMountsOff CacheMounts = "off"
)

// Layering says how an image's files are split into layers.
type Layering string

const (
	// Each step has a layer.
	LayeringAsBuilt Layering = "as-built"
	// Files are grouped by package, so that an update costs what changed.
	LayeringStable Layering = "stable"
)

// Trend says what the samples show of side B, compared with side A.
type Trend string

const (
	// B takes significantly more.
	TrendMore Trend = "more"
	// B takes significantly less.
	TrendLess Trend = "less"
	// The difference is within the noise.
	TrendNoise Trend = "noise"
	// There are too few runs to tell.
	TrendTooFewRuns Trend = "too-few-runs"
	// Only one side has samples.
	TrendOneSide Trend = "one-side"
)
