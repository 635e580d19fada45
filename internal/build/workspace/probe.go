package workspace

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/engine"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/seccomp"
	"github.com/layerproof/layerproof/internal/image"
)

// Prober gives what runs a contract's probes, each in a throwaway container of an image that is in the cache.
func (w *Workspace) Prober(img *image.Image) contract.Prober {
	return func(ctx context.Context, title string, p helper.Probe, c helper.Confinement) ([]helper.Outcome, error) {
		if err := checkCapabilities(p, w.Options.Allow); err != nil {
			return nil, err
		}

		w.probeSlots <- struct{}{}
		defer func() { <-w.probeSlots }()

		title = fmt.Sprintf("%s probe: %s", img.Name(), title)
		defer w.Display.Start(title).End()

		p.Confinement = c
		return runProbe(ctx, w.Engine, engine.Job{Title: title, Image: img.OCI()}, p)
	}
}

// checkCapabilities keeps a contract from giving an image power over the engine's host without the user's leave.
func checkCapabilities(p helper.Probe, allowed []string) error {
	if slices.Contains(allowed, "security.insecure") {
		return nil
	}
	for _, process := range p.Processes() {
		if extra := process.Capabilities &^ helper.DefaultCapabilities; extra != 0 {
			return fmt.Errorf("the capability %s is beyond Docker's defaults, and needs your leave; give --allow security.insecure", extra.Names()[0])
		}
	}
	return nil
}

func runProbe(ctx context.Context, e engine.Engine, job engine.Job, p helper.Probe) ([]helper.Outcome, error) {
	host, err := e.Platform(ctx)
	if err != nil {
		return nil, err
	}
	job.Nest = seccomp.Supports(host.Architecture)
	if job.Nest {
		p.Filters, err = compileFilters(p, host.Architecture)
		if err != nil {
			return nil, err
		}
	}

	script, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	job.Args = []string{helper.VerbProbe}
	job.Confinement = p.Confinement
	job.Stdin = bytes.NewReader(script)
	job.Stdout = &out
	if err := e.Run(ctx, job); err != nil {
		return nil, err
	}

	var outcomes []helper.Outcome
	if err := json.Unmarshal(out.Bytes(), &outcomes); err != nil {
		return nil, fmt.Errorf("the probe gave no result: %w", err)
	}
	return outcomes, nil
}

// compileFilters gives a filter for each set of capabilities in the probe, and for the default one, with which the
// helper lists files.
func compileFilters(p helper.Probe, architecture string) (map[helper.CapabilitySet][]byte, error) {
	filters := map[helper.CapabilitySet][]byte{helper.DefaultCapabilities: nil}
	for _, process := range p.Processes() {
		filters[process.Capabilities] = nil
	}

	for set := range filters {
		filter, err := seccomp.Compile(architecture, set)
		if err != nil {
			return nil, err
		}
		filters[set] = filter
	}
	return filters, nil
}
