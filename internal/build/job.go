package build

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/build/steps"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/image/size"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/units"
	"github.com/layerproof/layerproof/report"
)

// job is what becomes of a target in a run.
type job struct {
	*target
	result report.Image
	plan   *plan.Plan // the one that was built
	mounts caches.Result
	image  *image.Image // nil if it could not be built
	sealed chan struct{}

	// attempts has the log of each try at building it.
	attempts []*steps.Recorder
	// ledger is shared by the jobs of a run.
	ledger *secrets.Ledger
}

func (p *project) newRun(t *trial) *run {
	r := &run{project: p, jobs: map[*target]*job{}, trial: t}
	ledger := secrets.NewLedger(p.cache)

	for _, t := range p.targets {
		r.jobs[t] = &job{target: t, ledger: ledger, sealed: make(chan struct{}), result: t.newResult()}
	}
	return r
}

// newResult has what is known of a target before it is built.
func (t *target) newResult() report.Image {
	return report.Image{
		Name:       t.Name,
		Platform:   oci.FormatPlatform(t.platform),
		Status:     report.Pass,
		Steps:      []report.Step{},
		Checks:     []report.Check{},
		Contract:   t.Contract.Value,
		Bases:      basesOf(t.draft),
		Dockerfile: t.input.Redacted(),
		Warnings:   slices.Clone(t.draft.Warnings),
	}
}

func (r *run) carryOut(ctx context.Context, j *job) {
	pulled := r.obtain(ctx, j)
	close(j.sealed)
	if j.image == nil {
		return
	}
	var measuring sync.WaitGroup
	measuring.Go(func() { r.measureMounts(ctx, j) })
	if !pulled {
		r.check(ctx, j)
	}
	measuring.Wait()
}

// obtain gives a job its image. It reports whether that was pulled, and so has been checked.
func (r *run) obtain(ctx context.Context, j *job) (pulled bool) {
	var err error
	for _, need := range j.needs {
		if <-r.jobs[need].sealed; r.jobs[need].image == nil {
			err = problem.At(j.input.File, 0, "not built, since %s, which it needs, could not be", need.Name)
		}
	}
	if err == nil && r.trial == nil {
		pulled, err = r.reuse(ctx, j)
	}
	if err == nil && !pulled {
		err = r.build(ctx, j)
	}
	if err != nil {
		j.fail(explainFullDisk(err))
		return false
	}
	j.result.Digest, j.result.Size = j.image.OCI().Descriptor.Digest.String(), new(j.image.Sizes())
	j.result.Layers, j.result.Folders = j.image.LayerSizes(), size.Folders(j.image)
	warnOfImage(ctx, j.image, &j.result)
	for _, a := range size.CachesInView(j.image) {
		if a.Origin.File == j.input.File {
			j.result.Warnings = append(j.result.Warnings, problem.At(a.Origin.File, a.Origin.Line,
				"%s ships, a cache of %s; delete it in this step, or leave it to a cache mount", a.Path, units.Bytes(a.Saves))...)
		}
	}
	return pulled
}

// fail leaves the job without an image. The first problem in err is its error, and the rest are warnings.
func (j *job) fail(err error) {
	// An engine's message may quote a URL or a command.
	problems := problem.Of(err)
	for i := range problems {
		problems[i].Message = secretscan.Redact(problems[i].Message)
	}

	j.image = nil
	j.result.Status = report.Error
	j.result.Error = &problems[0]
	j.result.Warnings = append(j.result.Warnings, problems[1:]...)
}

// sealedImage gives a target's image if it is sealed already, or nil.
func (r *run) sealedImage(t *target) *image.Image {
	select {
	case <-r.jobs[t].sealed:
		return r.jobs[t].image
	default:
		return nil
	}
}

// writeLog puts what a job's steps printed into the output folder.
func (r *run) writeLog(j *job) error {
	if r.out == nil || len(j.attempts) == 0 {
		return nil
	}

	j.result.Log = "logs/" + r.label(j.target) + ".log"
	return r.out.Write(j.result.Log, func(w io.Writer) error {
		for i, attempt := range j.attempts {
			if i > 0 {
				if _, err := io.WriteString(w, "=== once more, without cache mounts\n"); err != nil {
					return err
				}
			}
			if err := attempt.WriteLog(w); err != nil {
				return err
			}
		}
		return nil
	})
}
