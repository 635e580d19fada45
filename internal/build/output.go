package build

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/report"
)

const reportName = "report"

// openOut takes the output folder over for a run that reads the paths in inputs.
func (w *workspace) openOut(ctx context.Context, inputs []string) error {
	if w.opts.Out == "" {
		return nil
	}

	reports := reportFiles(reportName, &report.Run{})
	if outdir.IsUsers(w.opts.Out) {
		// A folder of the user's that is refused is left without a trace of ours.
		if err := outdir.CheckReplaceable(w.opts.Out, reports...); err != nil {
			return err
		}
	}

	out, err := outdir.Open(ctx, w.opts.Out, w.noteWaiting, inputs...)
	if err != nil {
		return err
	}
	w.out = out
	w.own(out)
	return out.Reserve(reports...)
}

// prepareBeside is the first thing that a command does if it ends in writeBeside. It removes the command's last verdict,
// and finds an output folder that cannot be written before any work is done. An empty document of the right type will do.
func (w *workspace) prepareBeside(ctx context.Context, name string, document any) error {
	return w.prepareFiles(ctx, outdir.Beside{Reports: reportFiles(name, document)})
}

func (w *workspace) prepareFiles(ctx context.Context, result outdir.Beside) error {
	if w.opts.Out == "" {
		return nil
	}
	return outdir.Prepare(ctx, w.opts.Out, w.noteWaiting, result)
}

func (w *workspace) noteWaiting() {
	w.display.Notef("waiting for another run, which is writing to %s", w.opts.Out)
}

// localPaths gives the paths of those IMAGEs that are on this machine.
func localPaths(refs ...string) []string {
	var paths []string
	for _, ref := range refs {
		if path, _, local := oci.SplitLocal(ref); local {
			paths = append(paths, path)
		}
	}
	return paths
}

// finish gives a run its verdict, and writes its reports.
func (w *workspace) finish(ctx context.Context, result *report.Run) error {
	result.Seconds = time.Since(w.started).Seconds()
	result.Passed = result.Status() == report.Pass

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

// writeReports writes a document in each format that it has.
func writeReports(d *outdir.Dir, name string, document any) error {
	for _, format := range fileFormats(document) {
		err := d.Write(reportFile(name, format), func(out io.Writer) error { return output.Write(out, format, document) })
		if err != nil {
			return err
		}
	}
	return nil
}

// fileFormats puts JSON last, so that whoever finds it finds the rest.
func fileFormats(document any) []string {
	formats := slices.DeleteFunc(output.Formats(document), func(format string) bool { return format == "text" })
	slices.Reverse(formats)
	return formats
}

func reportFiles(name string, document any) []string {
	var files []string
	for _, format := range fileFormats(document) {
		files = append(files, reportFile(name, format))
	}
	return files
}

func reportFile(name, format string) string {
	switch format {
	case "junit":
		return "junit.xml"
	case "markdown":
		return name + ".md"
	}
	return name + "." + format
}

func archiveFile(image string) string { return "images/" + image + ".tar" }
