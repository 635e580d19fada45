package buildkit

import (
	"fmt"

	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/sshforward/sshprovider"
)

// importedAgents forwards the sockets or key files that a Compose or bake file names for each id.
func importedAgents(paths map[string][]string) (session.Attachable, error) {
	var configs []sshprovider.AgentConfig
	for id := range paths {
		configs = append(configs, sshprovider.AgentConfig{ID: id, Paths: paths[id]})
	}

	agents, err := sshprovider.NewSSHAgentProvider(configs)
	if err != nil {
		return nil, fmt.Errorf("the imported build's `ssh` cannot be used: %w; mend it, or give --ssh", err)
	}
	return agents, nil
}
