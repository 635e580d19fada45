// Package steps turns an engine's events into a status, a time and a log for each line of a Dockerfile.
package steps

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/layerproof/layerproof/internal/app/progress"
	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// titleWidth is the most of an instruction that the display shows.
const titleWidth = 80

// Options say how a build is shown and recorded.
type Options struct {
	// Name stands for the image on the display.
	Name string
	// Zero is when the run began.
	Zero    time.Time
	Display *progress.Display
	// Quiet leaves no lines on the display.
	Quiet bool
	// Redactor is applied to all that steps print, before it is shown or reaches a disk.
	Redactor *secrets.Redactor
	// TempDir makes a folder for logs that are too long to keep in memory.
	TempDir func() (string, error)
}

// Recorder follows one build.
type Recorder struct {
	plan *plan.Plan
	opts Options
	cuts phrase.Cuts // shortens the instructions so that they stay apart

	mu    sync.Mutex
	nodes map[*plan.Node]*record
	spool spool
	steps []report.Step // once the build has finished
}

// record is what is known of one node so far.
type record struct {
	started time.Time
	elapsed time.Duration
	status  report.StepStatus
	log     log
	trailer *helper.Trailer // of a RUN that was measured
	task    *progress.Task  // its line on the display, while it runs
}

// NewRecorder gives a recorder, which must be closed.
func NewRecorder(p *plan.Plan, opts Options) *Recorder {
	r := &Recorder{plan: p, opts: opts, nodes: map[*plan.Node]*record{}, spool: spool{tempDir: opts.TempDir}}
	for _, n := range p.Nodes() {
		r.nodes[n] = &record{log: log{redactor: opts.Redactor, spool: &r.spool}}
	}

	instructions := make([]string, len(p.Steps))
	for i, step := range p.Steps {
		instructions[i] = step.Instruction
	}
	r.cuts = phrase.NewCuts(instructions, titleWidth)
	return r
}

// Close discards the logs.
func (r *Recorder) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spool.close()
}

// Observe takes an engine's event.
func (r *Recorder) Observe(e engine.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()

	rec := r.nodes[e.Node]
	if rec.started.IsZero() {
		rec.started = time.Now().Add(-e.Elapsed)
	}
	rec.elapsed = max(rec.elapsed, e.Elapsed)
	rec.trailer = cmp.Or(e.Trailer, rec.trailer)
	rec.log.append(e.Output)

	if len(e.Node.Steps) == 0 {
		return
	}
	step := e.Node.Steps[0]

	if e.Started && rec.task == nil {
		rec.task = r.opts.Display.Start(r.title(step))
	}
	if e.Output != nil && rec.task != nil {
		rec.task.Quote(rec.log.lastLine())
	}
	if e.Status == "" {
		return
	}

	rec.endTask()
	if !rec.isNews(e.Status) {
		return
	}
	rec.status = e.Status
	if step.Node() == e.Node && !r.opts.Quiet {
		r.opts.Display.Notef("%-7s %8s  %s", e.Status, units.Seconds(e.Elapsed.Seconds()), r.title(step))
	}
}

func (r *Recorder) title(step *plan.Step) string {
	return fmt.Sprintf("%s:%d %s", r.opts.Name, step.Line, r.cuts.Of(step.Instruction))
}

// isNews reports whether a status should replace the one that the node has.
//
// BuildKit also reports when it fetches, unpacks or exports a node's layer. Such reports look as if the node had
// run, and come before or after its real end.
func (rec *record) isNews(status report.StepStatus) bool {
	switch {
	case rec.status == "":
		return true
	case status == report.Failed:
		return rec.status != report.Failed
	default:
		return status == report.Cached && rec.status == report.Ran && rec.log.empty()
	}
}

func (rec *record) endTask() {
	if rec.task != nil {
		rec.task.End()
		rec.task = nil
	}
}

// Finish gives the steps. Built says whether the build succeeded. Their sizes are left for whoever has the layers.
func (r *Recorder) Finish(built bool) []report.Step {
	r.mu.Lock()
	defer r.mu.Unlock()

	for _, rec := range r.nodes {
		rec.endTask()
	}

	critical := r.criticalPath()
	r.steps = make([]report.Step, len(r.plan.Steps))
	for i, s := range r.plan.Steps {
		r.steps[i] = r.step(s, built)
		r.steps[i].Critical = critical[s.Node()]
	}
	return r.steps
}

// step sums up the nodes of one instruction.
func (r *Recorder) step(s *plan.Step, built bool) report.Step {
	step := report.Step{
		File:        r.plan.File,
		Line:        s.Line,
		Stage:       s.Stage,
		Instruction: s.Instruction,
		Status:      r.status(s, built),
	}

	if started, elapsed := r.timing(s); !started.IsZero() {
		step.Start = new(max(0, started.Sub(r.opts.Zero).Seconds()))
		step.Seconds = new(elapsed.Seconds())
	}
	if trailer := r.nodes[s.Node()].trailer; trailer != nil {
		step.CPU = new(trailer.CPU.Seconds())
		step.PeakMemory = &trailer.PeakMemory
	}
	return step
}

// status is that of the step's main node, unless another of its nodes failed or did real work.
func (r *Recorder) status(s *plan.Step, built bool) report.StepStatus {
	status := r.nodes[s.Node()].status
	for _, n := range s.Nodes {
		switch r.nodes[n].status {
		case report.Failed:
			status = report.Failed
		case report.Ran:
			// A node without inputs only supplies files, such as a here-document's.
			if status == report.Cached && len(n.Inputs) > 0 {
				status = report.Ran
			}
		}
	}

	switch {
	case status != "":
		return status
	case built:
		return report.Done // the engine had no need to mention it
	default:
		return report.Stopped
	}
}

// timing gives when the first of a step's nodes started, which is zero if none did, and how long they took in all.
func (r *Recorder) timing(s *plan.Step) (started time.Time, elapsed time.Duration) {
	for _, n := range s.Nodes {
		rec := r.nodes[n]
		if rec.started.IsZero() {
			continue
		}

		elapsed += rec.elapsed
		if started.IsZero() || rec.started.Before(started) {
			started = rec.started
		}
	}
	return started, elapsed
}

// criticalPath gives the chain of dependent nodes that took longest.
func (r *Recorder) criticalPath() map[*plan.Node]bool {
	total := map[*plan.Node]time.Duration{} // of the longest chain that ends at each node
	slowestInput := map[*plan.Node]*plan.Node{}

	// Each node comes after its inputs.
	for _, n := range r.plan.Nodes() {
		var slowest *plan.Node
		for _, in := range n.Inputs {
			if slowest == nil || total[in] > total[slowest] {
				slowest = in
			}
		}
		slowestInput[n] = slowest
		total[n] = total[slowest] + r.nodes[n].elapsed
	}

	path := map[*plan.Node]bool{}
	for n := r.plan.Root; n != nil; n = slowestInput[n] {
		path[n] = true
	}
	return path
}

// Tail gives the end of what a node printed.
func (r *Recorder) Tail(n *plan.Node) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes[n].log.tail()
}

// WriteLog writes the whole log of a build that has finished, step by step.
func (r *Recorder) WriteLog(w io.Writer) error {
	r.mu.Lock()
	defer r.mu.Unlock()

	if r.spool.err != nil {
		return fmt.Errorf("keep a step's output: %w", r.spool.err)
	}

	for i, s := range r.steps {
		if _, err := fmt.Fprintf(w, "--- %s:%d (%s) %s\n", s.File, s.Line, s.Status, s.Instruction); err != nil {
			return err
		}
		for _, n := range r.plan.Steps[i].Nodes {
			if err := r.nodes[n].log.writeTo(w); err != nil {
				return err
			}
		}
	}
	return nil
}
