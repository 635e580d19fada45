package contract

import (
	"bytes"
	"errors"
	"os"
	"path"
	"strings"

	"github.com/subosito/gotenv"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// runOptions hold for each command test of a file.
type runOptions struct {
	User         string                   `yaml:"user"`
	Pass         []string                 `yaml:"envVars"`
	EnvFile      yamlfile.Located[string] `yaml:"envFile"`
	Privileged   bool                     `yaml:"privileged"`
	TTY          bool                     `yaml:"allocateTty"`
	Capabilities []capability             `yaml:"capabilities"`
	BindMounts   []bindMount              `yaml:"bindMounts"`
}

func (o *runOptions) Validate() error {
	if o.Privileged {
		return errors.New("privileged cannot be honoured, since a probe never has the host's devices; list what the tests need in `capabilities`")
	}
	if o.TTY {
		return errors.New("allocateTty cannot be honoured, since a probe has no terminal; remove it")
	}
	return nil
}

func (o *runOptions) process(d *yamlfile.Decoder) process {
	p := process{User: o.User, AddCaps: o.Capabilities, Env: map[string]string{}}

	// That tool passes on no variable that is empty.
	set := func(name, value string) {
		if value != "" {
			p.Env[name] = value
		}
	}
	for name, value := range o.readEnvFile(d) {
		set(name, value)
	}
	for _, name := range o.Pass {
		set(name, os.Getenv(name))
	}
	return p
}

func (o *runOptions) readEnvFile(d *yamlfile.Decoder) map[string]string {
	name, line := o.EnvFile.Value, o.EnvFile.Line
	if name == "" {
		return nil
	}

	data, err := limits.ReadFile(d.Path(name))
	if err != nil {
		d.Errorf(line, "the envFile %q cannot be read: %v; paths are relative to this file", name, problem.Cause(err))
		return nil
	}

	env, err := gotenv.StrictParse(bytes.NewReader(data))
	if err != nil {
		// The parser's message has the line, which may hold a secret.
		d.Errorf(line, "the envFile %q has a line that is not NAME=VALUE, or a quotation mark that is not closed; correct it", name)
	}
	return env
}

func (o *runOptions) files() map[string]file {
	files := map[string]file{}
	for _, mount := range o.BindMounts {
		files[mount.target] = mount.file
	}
	return files
}

// bindMount is Docker's SOURCE:TARGET[:OPTIONS]. The source is copied in, since an engine may be on another machine.
type bindMount struct {
	target string
	file   file
}

func (m *bindMount) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if !d.Expect(key, n, yamlfile.Scalar) {
		return
	}

	parts := strings.Split(n.Text, ":")
	if len(parts) < 2 || len(parts) > 3 || parts[0] == "" || !path.IsAbs(parts[1]) {
		d.Errorf(n.Line, "%s: %q is not SOURCE:TARGET with an absolute target; write it like ./testdata:/data", key, n.Text)
		return
	}

	m.target = path.Clean(parts[1])
	if err := m.load(d.Path(parts[0])); err != nil {
		d.Errorf(n.Line, "%s: %q cannot be copied into the container: %v; paths are relative to this file", key, parts[0], problem.Cause(err))
	}
}

func (m *bindMount) load(source string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return errors.New("it is not a file or a folder")
	}

	if !info.IsDir() && info.Mode()&0o100 != 0 {
		m.file.spec.Mode = new(mode(0o755))
	}
	return m.file.load(source)
}
