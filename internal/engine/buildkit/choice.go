package buildkit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/layerproof/layerproof/internal/problem"
)

// Choice says which daemon to use. Its values are those of --engine.
type Choice string

// The choices. Auto takes the first of Remote, Private and InDocker that this machine has. InDocker takes the built-in
// builder if that can do all we need, and else the container.
const (
	Auto            Choice = "auto"
	Remote          Choice = "remote"
	Private         Choice = "private"
	InDocker        Choice = "docker"
	DockerBuiltin   Choice = "docker-builtin"
	DockerContainer Choice = "docker-container"
)

// Choices lists the values of --engine.
func Choices() []string {
	return []string{string(Auto), string(Remote), string(Private), string(InDocker), string(DockerBuiltin), string(DockerContainer)}
}

// checkChoice finds the mistakes that can be seen without looking at the machine.
func checkChoice(opts Options) error {
	name := string(opts.Choice)

	switch {
	case !slices.Contains(Choices(), name):
		return fmt.Errorf("--engine %s is not known (%s)", name, problem.Hint(name, Choices()))
	case opts.Choice == Remote && opts.Host == "":
		return errors.New("--engine remote needs the daemon's address; give it as --buildkit, or in BUILDKIT_HOST")
	case opts.Choice.isDocker() && opts.Docker == nil:
		return fmt.Errorf("the engine %s needs Docker's client, which only the command line has", name)
	}
	return nil
}

func (c Choice) isDocker() bool { return c == InDocker || c == DockerBuiltin || c == DockerContainer }

// choose settles Auto. It starts nothing.
func (e *Engine) choose(ctx context.Context) (Choice, error) {
	if e.opts.Choice != Auto {
		return e.opts.Choice, nil
	}
	if e.opts.Host != "" {
		return Remote, nil
	}

	noPrivate := CheckPrivate()
	if noPrivate == nil {
		return Private, nil
	}
	if e.opts.Docker == nil {
		return "", noEngine(noPrivate, errors.New("only the command line can use Docker"))
	}
	if _, noDocker := e.opts.Docker.Info(ctx); noDocker != nil {
		return "", noEngine(noPrivate, noDocker)
	}
	return InDocker, nil
}

// ErrNoEngine marks the error for a machine on which Auto finds nothing.
var ErrNoEngine = errors.New("no engine")

func noEngine(noPrivate, noDocker error) error {
	return fmt.Errorf(`%w:
  - BUILDKIT_HOST is not set
  - %w
  - %w
Any one of the three will do. Or use Dagger, with PATH as your clone of Layerproof:
    dagger -m PATH call --source . check`, ErrNoEngine, noPrivate, noDocker)
}
