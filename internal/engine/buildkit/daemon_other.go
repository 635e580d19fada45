//go:build !linux

package buildkit

import "context"

// Daemon is a private buildkitd, which only Linux can run.
type Daemon struct{ Address string }

// StartDaemon explains the other ways to an engine.
func StartDaemon(context.Context, string, func()) (*Daemon, error) {
	return nil, noEngine("a private buildkitd needs Linux")
}

// Stop does nothing.
func (*Daemon) Stop() error { return nil }
