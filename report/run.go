// Package report is the data model of every result. Its JSON form is what `--format json` prints and what report.json
// holds. A figure that was not measured is nil, and null in JSON.
package report

import (
	"encoding/json"
	"time"
)

// Version is the format version that every JSON document carries.
const Version = 1

// Run is the result of building and checking a project, or of checking one image.
type Run struct {
	Version int       `json:"version"`
	Project string    `json:"project"`
	Engine  string    `json:"engine,omitempty"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	Passed  bool      `json:"passed"`
	// Errors are the faults that belong to no one image, such as mistakes in the project file.
	Errors    []Problem   `json:"errors,omitempty"`
	Images    []Image     `json:"images"`
	Published []Published `json:"published,omitempty"`
	// PushFailed is set if every image passed, and Errors are only those of publishing. `publish --from` takes such a folder.
	PushFailed bool `json:"push_failed,omitempty"`
	// Causes are the root causes of the steps that ran, the costliest first.
	Causes []Cause `json:"causes,omitempty"`
	// Chain is the work that set the total time, in the order in which it was done.
	Chain  []ChainLink `json:"chain,omitempty"`
	Loaded []Loaded    `json:"loaded,omitempty"`
}

// Status is the verdict on a check or an image.
type Status string

// The verdicts. Error means that there is none: the check could not be evaluated, or the image not built.
const (
	Pass  Status = "pass"
	Fail  Status = "fail"
	Error Status = "error"
)

// Status is the worst verdict in the run.
func (r *Run) Status() Status {
	worst := Pass
	for _, img := range r.Images {
		worst = worst.Worse(img.Status)
	}
	if len(r.Errors) > 0 {
		return Error
	}
	return worst
}

// Worse gives whichever of the two verdicts is worse.
func (s Status) Worse(other Status) Status {
	if other == Error || s == Pass {
		return other
	}
	return s
}

// Problem is a fault, and where to mend it.
type Problem struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
	// Excerpt is the text around the line, or the end of a failed step's log.
	Excerpt string `json:"excerpt,omitempty"`
}

// Image is the result for one image on one platform.
type Image struct {
	Name     string   `json:"name"`
	Platform string   `json:"platform"`
	From     From     `json:"from,omitempty"`
	Status   Status   `json:"status"`
	Digest   string   `json:"digest,omitempty"`  // of the platform's manifest
	Archive  string   `json:"archive,omitempty"` // relative to the output folder, like Log
	Log      string   `json:"log,omitempty"`
	Error    *Problem `json:"error,omitempty"`
	Size     *Sizes   `json:"size"`
	Update   *Update  `json:"update"` // nil if there is no earlier release to measure it from
	Phases   Phases   `json:"phases"`
	Steps    []Step   `json:"steps"`
	Layers   []Layer  `json:"layers,omitempty"`
	Contract string   `json:"contract,omitempty"` // empty if none was checked
	Checks   []Check  `json:"checks"`
	// Skipped are the checks of the contract that do not apply to this image. They have no verdict.
	Skipped []Skipped `json:"skipped,omitempty"`
	Bases   []Base    `json:"bases,omitempty"`
	// Mounts are the cache mounts that were added, which a plain `docker build` would not have.
	Mounts    []Mount     `json:"mounts,omitempty"`
	LeftAlone []LeftAlone `json:"left_alone,omitempty"`
	Pruned    []Pruned    `json:"pruned,omitempty"`
	Warnings  []Problem   `json:"warnings,omitempty"`
	Reuse     *Reuse      `json:"reuse,omitempty"`
	// Checkout is nil for an image that was built outside git and outside CI.
	Checkout *Checkout `json:"checkout,omitempty"`
	// Fingerprint is the hash of Inputs, which has a hash for everything that the image is built from.
	Fingerprint string            `json:"fingerprint,omitempty"`
	Inputs      map[string]string `json:"inputs,omitempty"`
	// Sources has a hash for each thing that the image was built from and that is the same on every platform: the
	// Dockerfile, the given arguments and the files that were read. `publish --from` joins only folders that agree on them.
	Sources map[string]string `json:"sources,omitempty"`
	// Platforms lists every platform that the project asks of the image, whichever of them this run built.
	Platforms []string `json:"platforms,omitempty"`
	// Publish lists the references that `publish` pushes the image to.
	Publish []string `json:"publish,omitempty"`
	// Record has the hashes that a later run compares with, given this report as its baseline. Its form may change.
	Record json.RawMessage `json:"record,omitempty"`

	// Dockerfile is the text that was built, and Folders the image's larger folders. Only the HTML report shows them.
	Dockerfile string  `json:"-"`
	Folders    *Folder `json:"-"`
}

// Phases are the seconds that an image spent in each stage.
type Phases struct {
	Build  *float64 `json:"build"`
	Export *float64 `json:"export"`
	Seal   *float64 `json:"seal"`
	Checks *float64 `json:"checks"`
}

// StepStatus says what became of a step.
type StepStatus string

// The fates of a step. Done means finished, where the engine cannot say whether from its cache.
const (
	Ran     StepStatus = "ran"
	Cached  StepStatus = "cached"
	Done    StepStatus = "done"
	Failed  StepStatus = "failed"
	Stopped StepStatus = "stopped"
)

// Step is a Dockerfile instruction that gives the engine work: FROM an image, RUN, COPY, ADD or WORKDIR.
type Step struct {
	File        string     `json:"file"`
	Line        int        `json:"line"`
	Stage       string     `json:"stage,omitempty"`
	Instruction string     `json:"instruction"`
	Status      StepStatus `json:"status"`
	Start       *float64   `json:"start"` // seconds into the run
	Seconds     *float64   `json:"seconds"`
	Bytes       *int64     `json:"bytes"` // stored bytes of its layer, or nil in a stage that does not ship
	// Why is nil unless the step ran or failed.
	Why *Why `json:"why"`
	// BesideExport is how many of its seconds the step shared the machine with an export of layers, which slows it.
	BesideExport float64 `json:"seconds_beside_export,omitempty"`
	// Critical marks the steps on the longest chain of dependent steps.
	Critical bool `json:"critical,omitempty"`
	// CPU and PeakMemory are those of a RUN, and only a comparison measures them.
	CPU        *float64 `json:"cpu_seconds,omitempty"`
	PeakMemory *int64   `json:"peak_memory,omitempty"`
}

// Check is the verdict on one statement of a contract.
type Check struct {
	Name     string    `json:"name"`
	Kind     string    `json:"kind"`
	Status   Status    `json:"status"`
	File     string    `json:"file"`
	Line     int       `json:"line"`
	Seconds  float64   `json:"seconds"`
	Error    string    `json:"error,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
	More     int       `json:"more,omitempty"` // findings that were left out
	// Evidence says in a line what the check examined and found. No check passes without it.
	Evidence string `json:"evidence,omitempty"`
}

// Skipped is a check that was not evaluated, and why.
type Skipped struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	File   string `json:"file"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
	// Platforms are those that the check is for, if it was left out for the image's platform.
	Platforms []string `json:"platforms,omitempty"`
}

// Finding is one way in which an image breaks a check.
type Finding struct {
	Path     string  `json:"path,omitempty"`
	Expected string  `json:"expected"`
	Found    string  `json:"found"`
	Origin   *Origin `json:"origin,omitempty"`    // what put the path there
	HiddenBy *Origin `json:"hidden_by,omitempty"` // what deleted or replaced it later
	Output   string  `json:"output,omitempty"`    // the end of what a probe printed
}

// Origin is a layer and, as far as it is known, the instruction that made it.
type Origin struct {
	Layer       int    `json:"layer"` // from 1
	File        string `json:"file,omitempty"`
	Line        int    `json:"line,omitempty"`
	Instruction string `json:"instruction,omitempty"`
}

// Base is an image or folder that a Dockerfile names, and what the name stood for.
type Base struct {
	Ref      string `json:"ref"`
	Line     int    `json:"line"`
	Platform string `json:"platform"`
	// Source is "project", "registry", "lock" or "replace".
	Source     string `json:"source"`
	ReplacedBy string `json:"replaced_by,omitempty"`
	Index      string `json:"index,omitempty"`
	Digest     string `json:"digest,omitempty"`
	// Parent marks the base whose layers the image starts with.
	Parent bool `json:"parent,omitempty"`
}

// Mount is a cache mount that Layerproof added.
type Mount struct {
	Tool  string `json:"tool"`
	User  string `json:"user"`
	Lines []int  `json:"lines"`
	Bytes *int64 `json:"bytes"` // what it held after the build
}

// LeftAlone says why a tool's cache got no shared mount.
type LeftAlone struct {
	Tool   string `json:"tool"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

// Pruned is the stored bytes that pruning took out of a layer.
type Pruned struct {
	Origin
	Bytes int64 `json:"bytes"`
}

// Reuse says whether a published base was taken in place of a build, and why.
type Reuse struct {
	Ref    string `json:"ref"`
	Pulled bool   `json:"pulled"`
	Reason string `json:"reason"`
	// Verified is set if the image was pulled, and had the signature that was required.
	Verified bool `json:"verified,omitempty"`
}

// Published is a tag that now points at a checked image. With --no-tags, Ref is the repository alone.
type Published struct {
	Name   string `json:"name"`
	Ref    string `json:"ref"`
	Digest string `json:"digest"`
}
