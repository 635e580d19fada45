package checks

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/layerproof/layerproof/internal/index"
	"github.com/layerproof/layerproof/internal/leaks"
	"github.com/layerproof/layerproof/internal/units"
)

type secrets struct {
	common
	None     string    `yaml:"secrets,required" enum:"none" doc:"No private key, token or credentials file may be in any layer, the config or the history."`
	Allow    []pattern `yaml:"allow" doc:"Paths or globs that may hold one, with all that is beneath them."`
	AllowEnv []string  `yaml:"allow_env" doc:"Variables, build arguments and labels that may hold one."`
}

func (*secrets) subject() string { return "" }

func (s *secrets) evaluate(e *evaluation) error {
	const expected = "no secret"
	config := e.Image.OCI().Config
	settings := slices.Clone(config.Config.Env)
	for _, name := range slices.Sorted(maps.Keys(config.Config.Labels)) {
		settings = append(settings, name+"="+config.Config.Labels[name])
	}
	for _, kv := range settings {
		if name, _, _ := strings.Cut(kv, "="); !slices.Contains(s.AllowEnv, name) {
			if kind := leaks.InCommand(kv, nil); kind != "" {
				e.miss("", expected, kind+" in the config, as "+name)
			}
		}
	}
	start := slices.Concat(config.Config.Entrypoint, config.Config.Cmd, config.Config.OnBuild)
	if health := config.Config.Healthcheck; health != nil {
		start = append(start, health.Test...)
	}
	if kind := leaks.InCommand(strings.Join(start, " "), s.AllowEnv); kind != "" {
		e.miss("", expected, kind+" in a command of the config")
	}
	for i, h := range config.History {
		if kind := leaks.InCommand(h.CreatedBy+" "+h.Comment, s.AllowEnv); kind != "" {
			e.miss("", expected, fmt.Sprintf("%s in entry %d of the history", kind, i+1))
		}
	}

	allowed, contents := e.nodes(s.Allow), e.Image.Contents()
	var mu sync.Mutex
	found := map[*index.File]string{}
	var files int
	var size int64
	for _, c := range contents {
		if f := c.File; f.Size > 0 && !allowed.covers(f.Node) {
			files++
			size += f.Size
			e.stream(f, func() io.WriteCloser {
				scanner := leaks.NewScanner(f.Node.Path())
				return closer{scanner, func() {
					if kind := scanner.Found(); kind != "" {
						mu.Lock()
						defer mu.Unlock()
						found[f] = kind
					}
				}}
			})
		}
	}
	e.then(func() {
		e.saw("%s of %s in %s, the config and the history read", units.Count(files, "file"), units.Bytes(size), units.Count(len(e.Image.Layers()), "layer"))
		for _, c := range contents {
			if kind := found[c.File]; kind != "" {
				e.blame(c.File, expected, kind)
			}
		}
	})
	return nil
}
