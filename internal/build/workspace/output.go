package workspace

import (
	"context"
	"io"
	"slices"

	"github.com/layerproof/layerproof/internal/output"
	"github.com/layerproof/layerproof/internal/output/outdir"
	"github.com/layerproof/layerproof/report"
)

// RunReportName is the name of a run's report in the output folder, without the ending of its format.
const RunReportName = "report"

// ArchiveFile gives the path of an image's archive within the output folder.
func ArchiveFile(imageName string) string { return "images/" + imageName + ".tar" }

// NewRunReport starts the report that FinishRun ends.
func (w *Workspace) NewRunReport() *report.Run {
	return &report.Run{Version: report.Version, Started: w.Started.UTC(), Images: []report.Image{}}
}

// OpenOut takes the output folder over for a run that reads the paths in inputs.
func (w *Workspace) OpenOut(ctx context.Context, inputs []string) error {
	if w.Options.Out == "" {
		return nil
	}

	reports := ReportFiles(RunReportName, &report.Run{})
	if outdir.IsUsers(w.Options.Out) {
		// A folder of the user's that is refused is left without a trace of ours.
		if err := outdir.CheckReplaceable(w.Options.Out, reports...); err != nil {
			return err
		}
	}

	out, err := outdir.Open(ctx, w.Options.Out, w.noteWaiting, inputs...)
	if err != nil {
		return err
	}
	w.Out = out
	w.CloseLater(out)
	return out.Reserve(reports...)
}

// FinishRun gives a run its verdict, and writes its reports if the output folder was opened.
func (w *Workspace) FinishRun(ctx context.Context, result *report.Run) error {
	result.Seconds = w.Seconds()
	result.Passed = result.Status() == report.Pass

	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if w.Out == nil {
		return nil
	}

	if err := w.writeReports(w.Out, RunReportName, result); err != nil {
		return err
	}
	return w.Out.Commit(result.Status() != report.Error)
}

// PrepareReport is the first thing that a command does if it ends in AddReport. It removes the command's last verdict,
// and finds an output folder that cannot be written before any work is done. An empty document of the right type will do.
func (w *Workspace) PrepareReport(ctx context.Context, name string, document any) error {
	return w.PrepareFiles(ctx, outdir.Beside{Reports: ReportFiles(name, document)})
}

// PrepareFiles is PrepareReport for a command that writes more than a report.
func (w *Workspace) PrepareFiles(ctx context.Context, files outdir.Beside) error {
	if w.Options.Out == "" {
		return nil
	}
	return outdir.Prepare(ctx, w.Options.Out, w.noteWaiting, files)
}

// ExtraFile is a file that goes into the output folder along with a report.
type ExtraFile struct {
	Name  string
	Write func(path string) error
}

// AddReport adds a document to the output folder, and leaves a run's files as they are.
func (w *Workspace) AddReport(ctx context.Context, name string, document any, extras ...ExtraFile) error {
	if w.Options.Out == "" {
		return nil
	}

	return outdir.Add(ctx, w.Options.Out, w.noteWaiting, func(dir *outdir.Dir) error {
		for _, extra := range extras {
			if err := dir.Create(extra.Name, extra.Write); err != nil {
				return err
			}
		}
		return w.writeReports(dir, name, document)
	})
}

func (w *Workspace) noteWaiting() {
	w.Display.Notef("waiting for another run, which is writing to %s", w.Options.Out)
}

// writeReports writes a document in each format that it has.
func (w *Workspace) writeReports(dir *outdir.Dir, name string, document any) error {
	if w.Env.Reword != nil {
		w.Env.Reword(document)
	}

	for _, format := range fileFormats(document) {
		err := dir.Write(reportFile(name, format), func(out io.Writer) error { return output.Write(out, format, document) })
		if err != nil {
			return err
		}
	}
	return nil
}

// ReportFiles lists the files that a document is written to.
func ReportFiles(name string, document any) []string {
	var files []string
	for _, format := range fileFormats(document) {
		files = append(files, reportFile(name, format))
	}
	return files
}

// fileFormats puts JSON last, so that whoever finds it finds the rest.
func fileFormats(document any) []string {
	formats := slices.DeleteFunc(output.Formats(document), func(format string) bool { return format == "text" })
	slices.Reverse(formats)
	return formats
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
