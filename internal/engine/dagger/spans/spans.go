// Package spans decides what Dagger's display shows of a call: the Dockerfiles' lines and the contracts' checks, and
// not the hundreds of API calls that carry them out.
package spans

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/report"
)

// The attributes that Dagger's display goes by. They are those of github.com/dagger/otel-go.
var (
	internal    = attribute.Bool("dagger.io/ui.internal", true)
	encapsulate = attribute.Bool("dagger.io/ui.encapsulate", true)
	cached      = attribute.Bool("dagger.io/dag.cached", true)
	canceled    = attribute.Bool("dagger.io/dag.canceled", true)
)

// Tracer starts spans.
type Tracer struct{ tracer trace.Tracer }

// New takes the module's tracer.
func New(tracer trace.Tracer) Tracer { return Tracer{tracer} }

// Hide gives a context whose calls are shown only at Dagger's higher verbosities, even if they fail.
func (t Tracer) Hide(ctx context.Context, name string) (context.Context, func()) {
	ctx, span := t.tracer.Start(ctx, name, trace.WithAttributes(internal, encapsulate))
	return ctx, func() { span.End() }
}

// Backstage is Hide for the rest of a call. A span's children may outlast it.
func (t Tracer) Backstage(ctx context.Context) context.Context {
	ctx, end := t.Hide(ctx, "Layerproof's own requests")
	end()
	return ctx
}

// Step shows a line of a Dockerfile until it is ended with its status, and with the error of a failed one.
func (t Tracer) Step(ctx context.Context, name string) (context.Context, func(report.StepStatus, error)) {
	ctx, span := t.tracer.Start(ctx, name)

	return ctx, func(status report.StepStatus, err error) {
		defer span.End()

		switch status {
		case report.Cached:
			span.SetAttributes(cached)
		case report.Stopped:
			span.SetAttributes(canceled)
		case report.Failed:
			fail(span, err)
		default:
		}
	}
}

// Checks shows a contract until it is ended with its verdicts, each of which then gets a span beneath it.
func (t Tracer) Checks(ctx context.Context, name string) (context.Context, func([]report.Check)) {
	started := time.Now()
	ctx, span := t.tracer.Start(ctx, name)

	return ctx, func(checks []report.Check) {
		defer span.End()

		failed := 0
		for _, check := range checks {
			t.check(ctx, check, started)
			if check.Status != report.Pass {
				failed++
			}
		}
		if failed > 0 {
			fail(span, fmt.Errorf("%d of %d did not pass", failed, len(checks)))
		}
	}
}

// check gives a verdict a span of the check's own length. All start together, since checks run side by side.
func (t Tracer) check(ctx context.Context, check report.Check, started time.Time) {
	name := fmt.Sprintf("%s:%d %s", check.File, check.Line, check.Name)
	_, span := t.tracer.Start(ctx, name, trace.WithTimestamp(started))

	if check.Status != report.Pass {
		fail(span, cause(check))
	}
	span.End(trace.WithTimestamp(started.Add(time.Duration(check.Seconds * float64(time.Second)))))
}

// cause says in a line why a check did not pass. The report has the rest.
func cause(check report.Check) error {
	if len(check.Findings) == 0 {
		return errors.New(check.Error)
	}

	first := check.Findings[0]
	if first.Path == "" {
		return fmt.Errorf("expected %s, found %s", first.Expected, first.Found)
	}
	return fmt.Errorf("%s: expected %s, found %s", first.Path, first.Expected, first.Found)
}

// fail redacts the message, since spans may be sent to Dagger Cloud, and an engine's error may quote a URL.
func fail(span trace.Span, err error) { span.SetStatus(codes.Error, secretscan.Redact(err.Error())) }
