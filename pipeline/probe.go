package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/layerproof/layerproof/internal/checks"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/image"
)

func (w *workspace) prober(img *image.Image) checks.Prober {
	return func(ctx context.Context, title string, p helper.Probe, c helper.Confinement) (outcomes []helper.Outcome, err error) {
		w.probes <- struct{}{}
		defer func() { <-w.probes }()
		title = fmt.Sprintf("%s probe: %s", img.Name(), title)
		defer w.display.Start(title).End()
		script, err := json.Marshal(p)
		if err != nil {
			return nil, err
		}
		var out bytes.Buffer
		job := engine.Job{Title: title, Image: img.OCI(), Args: []string{helper.VerbProbe}, Confinement: c, Stdin: bytes.NewReader(script), Stdout: &out}
		if err := w.engine.Run(ctx, job); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(out.Bytes(), &outcomes); err != nil {
			return nil, fmt.Errorf("the probe gave no result: %w", err)
		}
		return outcomes, nil
	}
}
