package pipeline

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/layerproof/layerproof/internal/outdir"
	"github.com/layerproof/layerproof/internal/render"
	"github.com/layerproof/layerproof/report"
)

const reportName = "report"

// finish gives a run its verdict, and writes its reports.
func (w *workspace) finish(ctx context.Context, result *report.Run) error {
	result.Seconds, result.Passed = time.Since(w.started).Seconds(), result.Status() == report.Pass
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if w.out == nil {
		return nil
	}
	if err := writeReports(w.out, reportName, result); err != nil {
		return err
	}
	return w.out.Commit(result.Status() != report.Error)
}

// extra is a file that goes with a document.
type extra struct {
	name string
	fill func(path string) error
}

// writeBeside adds a document to the output folder, and leaves a run's files as they are.
func (w *workspace) writeBeside(ctx context.Context, name string, document any, extras ...extra) error {
	if w.opts.Out == "" {
		return nil
	}
	return outdir.Add(ctx, w.opts.Out, w.noteWaiting, func(d *outdir.Dir) error {
		for _, e := range extras {
			if err := d.Create(e.name, e.fill); err != nil {
				return err
			}
		}
		return writeReports(d, name, document)
	})
}

// writeReports writes a document in each format that it has. JSON comes last, so that whoever finds it finds the rest.
func writeReports(d *outdir.Dir, name string, document any) error {
	files := map[string]string{"html": name + ".html", "markdown": name + ".md", "junit": "junit.xml", "json": name + ".json"}
	for _, format := range slices.Backward(render.Formats(document)[1:]) {
		if err := d.Write(files[format], func(out io.Writer) error { return render.Write(out, format, document) }); err != nil {
			return err
		}
	}
	return nil
}
