package build

import (
	"cmp"
	"slices"
	"time"

	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/report"
)

// jobTimes are the moments at which a job passed from one stage to the next.
type jobTimes struct {
	begun  time.Time // its bases were ready
	sealed time.Time
	ended  time.Time
	// exports are when its layers were being exported and compressed.
	exports []engine.Span
}

// noticeableOverlap is the least time beside an export for which a step is marked, in seconds.
const noticeableOverlap = 0.5

// markSlowedSteps notes how long each step that ran shared the machine with an export, of its own image or another.
func (r *Run) markSlowedSteps() {
	var exports []engine.Span
	for _, j := range r.jobs {
		exports = append(exports, j.times.exports...)
	}

	for _, j := range r.jobs {
		for i := range j.result.Steps {
			step := &j.result.Steps[i]
			if step.Status != report.Ran || step.Start == nil {
				continue
			}

			start := r.ws.Started.Add(duration(*step.Start))
			shared := engine.Span{Start: start, End: start.Add(duration(*step.Seconds))}.Overlap(exports).Seconds()
			if shared >= noticeableOverlap {
				step.BesideExport = shared
			}
		}
	}
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// chain gives the work that set the time of a run whose jobs have ended. It goes back from the job that ended last, by
// way of the base that each job waited for longest.
func (r *Run) chain() []report.ChainLink {
	last := r.latest(r.project.Targets, func(t jobTimes) time.Time { return t.ended })
	if last == nil {
		return nil
	}

	chain := []report.ChainLink{
		last.link("checks", last.times.ended.Sub(last.times.sealed).Seconds()),
		{Kind: "write", Seconds: time.Since(last.times.ended).Seconds()},
	}

	first := last
	for j := last; j != nil; j = r.latest(j.target.needs, func(t jobTimes) time.Time { return t.sealed }) {
		chain = append(j.links(), chain...)
		first = j
	}
	chain = slices.Insert(chain, 0, report.ChainLink{Kind: "prepare", Seconds: first.times.begun.Sub(r.ws.Started).Seconds()})

	const instant = 0.001
	return slices.DeleteFunc(chain, func(link report.ChainLink) bool { return link.Seconds < instant })
}

// latest gives the job of the target for which a moment came last, or nil if there are no targets.
func (r *Run) latest(targets []*Target, moment func(jobTimes) time.Time) *job {
	if len(targets) == 0 {
		return nil
	}
	return r.jobs[slices.MaxFunc(targets, func(a, b *Target) int { return moment(r.jobs[a].times).Compare(moment(r.jobs[b].times)) })]
}

// links divides the time in which a job made its image.
func (j *job) links() []report.ChainLink {
	total := j.times.sealed.Sub(j.times.begun).Seconds()
	if j.wasPulled() {
		return []report.ChainLink{j.link("pull", total)}
	}

	steps := j.criticalSteps()
	var inSteps float64
	for _, link := range steps {
		inSteps += link.Seconds
	}

	phases := j.result.Phases
	build, export, seal := orZero(phases.Build), orZero(phases.Export), orZero(phases.Seal)
	return slices.Concat(
		[]report.ChainLink{j.link("prepare", total-build-export-seal), j.link("engine", build-inSteps)},
		steps,
		[]report.ChainLink{j.link("export", export), j.link("seal", seal)},
	)
}

// criticalSteps lists the job's longest chain of steps, in the order in which they ran.
func (j *job) criticalSteps() []report.ChainLink {
	var steps []report.Step
	seen := map[*plan.Node]bool{} // lines that share a node ran once

	for i, step := range j.result.Steps {
		node := j.plan.Steps[i].Node()
		if step.Critical && step.Start != nil && step.Status != report.Cached && !seen[node] {
			seen[node] = true
			steps = append(steps, step)
		}
	}
	slices.SortStableFunc(steps, func(a, b report.Step) int { return cmp.Compare(*a.Start, *b.Start) })

	links := make([]report.ChainLink, len(steps))
	for i, step := range steps {
		links[i] = j.link("step", *step.Seconds)
		links[i].File = step.File
		links[i].Line = step.Line
		links[i].Instruction = step.Instruction
	}
	return links
}

func (j *job) link(kind string, seconds float64) report.ChainLink {
	return report.ChainLink{Kind: kind, Image: j.result.Name, Platform: j.result.Platform, Seconds: seconds}
}

func orZero(seconds *float64) float64 {
	if seconds == nil {
		return 0
	}
	return *seconds
}
