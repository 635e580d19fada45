// Package steps turns an engine's events into a status, a time and a log for each line of a Dockerfile.
package steps

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/progress"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/internal/words"
	"github.com/layerproof/layerproof/report"
)

// Recorder follows one build.
type Recorder struct {
	plan    *plan.Plan
	name    string
	zero    time.Time // when the run began
	display *progress.Display
	quiet   bool
	scrub   *strings.Replacer

	mu    sync.Mutex
	nodes map[*plan.Node]*record
}

type record struct {
	started time.Time
	elapsed time.Duration
	status  report.StepStatus
	log     []byte
	trailer *helper.Trailer
	task    *progress.Task
}

// NewRecorder keeps the secrets out of all that it gives. A quiet one leaves no lines on the display.
func NewRecorder(p *plan.Plan, name string, zero time.Time, display *progress.Display, quiet bool, secrets map[string][]byte) *Recorder {
	var texts []string
	for _, value := range secrets {
		whole := strings.TrimSpace(string(value))
		texts = append(texts, whole)
		for line := range strings.Lines(whole) {
			if line = strings.TrimSpace(line); len(line) >= 8 {
				texts = append(texts, line)
			}
		}
	}
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, text := range slices.DeleteFunc(texts, func(text string) bool { return text == "" }) {
		pairs = append(pairs, text, "***")
	}
	r := &Recorder{plan: p, name: name, zero: zero, display: display, quiet: quiet, scrub: strings.NewReplacer(pairs...), nodes: map[*plan.Node]*record{}}
	for _, n := range p.Nodes() {
		r.nodes[n] = &record{}
	}
	return r
}

// Scrub takes the secrets out of a text.
func (r *Recorder) Scrub(text string) string { return r.scrub.Replace(text) }

// Observe takes an engine's event.
func (r *Recorder) Observe(e engine.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rec := r.nodes[e.Node]
	if rec.started.IsZero() {
		rec.started = time.Now().Add(-e.Elapsed)
	}
	rec.log, rec.trailer = append(rec.log, e.Output...), cmp.Or(e.Trailer, rec.trailer)
	if len(e.Node.Steps) == 0 {
		rec.elapsed = max(rec.elapsed, e.Elapsed)
		return
	}
	step := e.Node.Steps[0]
	title := fmt.Sprintf("%s:%d %s", r.name, step.Line, words.Shorten(step.Instruction, 80))
	if e.Started && rec.task == nil {
		rec.task = r.display.Start(title)
	}
	if e.Output != nil && rec.task != nil {
		// Only whole lines are shown, since half of a secret could not be recognised.
		if lines := strings.Split(string(rec.log[max(0, len(rec.log)-8192):]), "\n"); len(lines) > 2 || len(lines) == 2 && len(rec.log) <= 8192 {
			rec.task.Quote(words.Tail(r.Scrub(lines[len(lines)-2]), 1))
		}
	}
	if e.Status == "" {
		return
	}
	rec.endTask()
	// BuildKit reports fetching, unpacking or exporting a node's layer as if the node had run, before or after its real end.
	news := rec.status == "" || e.Status != rec.status && (e.Status == report.Failed || e.Status == report.Cached && rec.status == report.Ran && rec.log == nil)
	if rec.elapsed = max(rec.elapsed, e.Elapsed); news {
		rec.status = e.Status
	}
	if news && step.Node() == e.Node && !r.quiet {
		r.display.Notef("%-7s %8s  %s", e.Status, units.Seconds(e.Elapsed.Seconds()), title)
	}
}

func (rec *record) endTask() {
	if rec.task != nil {
		rec.task.End()
		rec.task = nil
	}
}

// Finish gives the steps. The bytes are left for whoever has the layers.
func (r *Recorder) Finish(built bool) []report.Step {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rec := range r.nodes {
		rec.endTask()
	}
	critical := r.criticalPath()
	steps := make([]report.Step, len(r.plan.Steps))
	for i, s := range r.plan.Steps {
		steps[i] = r.step(s, built)
		steps[i].Critical = critical[s.Node()]
	}
	return steps
}

func (r *Recorder) step(s *plan.Step, built bool) report.Step {
	step := report.Step{File: r.plan.File, Line: s.Line, Stage: s.Stage, Instruction: s.Instruction, Status: r.nodes[s.Node()].status}
	var elapsed time.Duration
	var started time.Time
	for _, n := range s.Nodes {
		rec := r.nodes[n]
		if elapsed += rec.elapsed; started.IsZero() || !rec.started.IsZero() && rec.started.Before(started) {
			started = rec.started
		}
		if rec.status == report.Failed || rec.status == report.Ran && step.Status == report.Cached && len(n.Inputs) > 0 {
			step.Status = rec.status
		}
	}
	if step.Status == "" && built {
		step.Status = report.Done
	}
	if step.Status = cmp.Or(step.Status, report.Stopped); !started.IsZero() {
		step.Start, step.Seconds = new(max(0, started.Sub(r.zero).Seconds())), new(elapsed.Seconds())
	}
	if t := r.nodes[s.Node()].trailer; t != nil {
		step.CPU, step.PeakMemory = new(t.CPU.Seconds()), &t.PeakMemory
	}
	return step
}

// criticalPath gives the chain of dependent nodes that took longest.
func (r *Recorder) criticalPath() map[*plan.Node]bool {
	total, via := map[*plan.Node]time.Duration{}, map[*plan.Node]*plan.Node{}
	for _, n := range r.plan.Nodes() {
		for _, in := range n.Inputs {
			if via[n] == nil || total[in] > total[via[n]] {
				via[n] = in
			}
		}
		total[n] = total[via[n]] + r.nodes[n].elapsed
	}
	path := map[*plan.Node]bool{}
	for n := r.plan.Root; n != nil; n = via[n] {
		path[n] = true
	}
	return path
}

// Log gives what a node printed.
func (r *Recorder) Log(n *plan.Node) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	log, _ := helper.CutTrailer(string(r.nodes[n].log))
	return r.Scrub(log)
}

// WriteLog writes the whole log, step by step.
func (r *Recorder) WriteLog(w io.Writer, steps []report.Step) error {
	var out strings.Builder
	for i, s := range steps {
		fmt.Fprintf(&out, "--- %s:%d (%s) %s\n", s.File, s.Line, s.Status, s.Instruction)
		for _, n := range r.plan.Steps[i].Nodes {
			if log := r.Log(n); log != "" {
				out.WriteString(strings.TrimSuffix(log, "\n") + "\n")
			}
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
