package contract

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/units"
)

// secretsCheck searches every layer, the config and the history for credentials.
type secretsCheck struct {
	common
	None     string    `yaml:"secrets,required" enum:"none" doc:"No private key, token or credentials file may be in any layer, the config or the history."`
	Allow    []pattern `yaml:"allow" doc:"Paths or globs that may hold one, with all that is beneath them."`
	AllowEnv []string  `yaml:"allow_env" doc:"Variables, build arguments and labels that may hold one."`
}

func (*secretsCheck) subject() string { return "" }

const noSecret = "no secret"

func (s *secretsCheck) evaluate(e *evaluation) error {
	s.searchConfig(e)
	s.searchHistory(e)
	s.searchFiles(e)
	return nil
}

func (s *secretsCheck) searchConfig(e *evaluation) {
	config := e.Image.OCI().Config.Config

	search := func(name, value string) {
		if kind := secretscan.InSetting(name, value); kind != "" && !slices.Contains(s.AllowEnv, name) {
			e.miss("", noSecret, kind+" in the config, as "+name)
		}
	}
	for _, variable := range config.Env {
		name, value, _ := strings.Cut(variable, "=")
		search(name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(config.Labels)) {
		search(name, config.Labels[name])
	}

	commands := append([]string{strings.Join(slices.Concat(config.Entrypoint, config.Cmd), " ")}, config.OnBuild...)
	if config.Healthcheck != nil {
		commands = append(commands, strings.Join(config.Healthcheck.Test, " "))
	}
	if kind := secretscan.InCommand(strings.Join(commands, "\n"), s.AllowEnv); kind != "" {
		e.miss("", noSecret, kind+" in a command of the config")
	}
}

func (s *secretsCheck) searchHistory(e *evaluation) {
	for i, entry := range e.Image.OCI().Config.History {
		if kind := secretscan.InCommand(entry.CreatedBy+"\n"+entry.Comment, s.AllowEnv); kind != "" {
			e.miss("", noSecret, fmt.Sprintf("%s in entry %d of the history", kind, i+1))
		}
	}
}

// searchFiles reads every layer, since a file that a later one deletes still ships.
func (s *secretsCheck) searchFiles(e *evaluation) {
	allowed := e.nodes(s.Allow)

	var files []*index.File
	var size int64
	var skipped int
	for _, content := range e.Image.Contents() {
		switch f := content.File; {
		case f.Size == 0:
		case allowed.covers(f.Node):
			skipped++
		default:
			files = append(files, f)
			size += f.Size
		}
	}

	kinds := make([]string, len(files))
	for i, f := range files {
		e.stream(f, func() io.WriteCloser {
			scanner := secretscan.NewScanner(f.Node.Path())
			return writeCloser{scanner, func() { kinds[i] = scanner.Found() }}
		})
	}

	e.then(func() {
		layers := units.Count(len(e.Image.Layers()), "layer")
		e.saw("%s of %s in %s, the config and the history read", units.Count(len(files), "file"), units.Bytes(size), layers)
		if skipped > 0 {
			e.saw("%s allowed and not read", units.Count(skipped, "file"))
		}

		for i, kind := range kinds {
			if kind != "" {
				e.blame(files[i], noSecret, kind)
			}
		}
	})
}
