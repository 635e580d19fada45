package spans_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/layerproof/layerproof/internal/engine/dagger/spans"
	"github.com/layerproof/layerproof/report"
)

func record() (spans.Tracer, *tracetest.SpanRecorder) {
	recorder := tracetest.NewSpanRecorder()
	return spans.New(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)).Tracer("")), recorder
}

func TestAStepsSpanHasItsOutcome(t *testing.T) {
	tracer, recorder := record()
	for _, status := range []report.StepStatus{report.Ran, report.Cached, report.Failed} {
		_, end := tracer.Step(t.Context(), "Dockerfile:2 RUN make")
		end(status, errors.New("exit code 2"))
	}

	ended := recorder.Ended()
	require.Len(t, ended, 3)
	assert.Equal(t, codes.Unset, ended[0].Status().Code)
	assert.Contains(t, ended[1].Attributes(), attribute.Bool("dagger.io/dag.cached", true))
	assert.Equal(t, sdk.Status{Code: codes.Error, Description: "exit code 2"}, ended[2].Status())
}

func TestEachCheckHasASpanBeneathItsContracts(t *testing.T) {
	tracer, recorder := record()
	_, end := tracer.Checks(t.Context(), "app check contract.yaml")
	end([]report.Check{
		{Name: "user", File: "contract.yaml", Line: 2, Status: report.Pass, Seconds: 1.5},
		{Name: "absent /x", File: "contract.yaml", Line: 3, Status: report.Fail, Findings: []report.Finding{{Path: "/x", Expected: "nothing", Found: "a file"}}},
		{Name: "run", File: "more.yaml", Line: 4, Status: report.Error, Error: "no emulator"},
	})

	ended := recorder.Ended()
	outcomes := map[string]string{}
	for _, span := range ended {
		outcomes[span.Name()] = span.Status().Description
	}
	require.Equal(t, map[string]string{
		"contract.yaml:2 user":      "",
		"contract.yaml:3 absent /x": "/x: expected nothing, found a file",
		"more.yaml:4 run":           "no emulator",
		"app check contract.yaml":   "2 of 3 did not pass",
	}, outcomes)
	assert.Equal(t, ended[3].SpanContext(), ended[0].Parent())
	assert.Equal(t, 1500*time.Millisecond, ended[0].EndTime().Sub(ended[0].StartTime()))
}
