package main

import (
	"context"
	"strings"

	"github.com/layerproof/layerproof/dagger/internal/dagger"
)

// keepWorkspace remembers the caller's workspace in a form that is the same in each call of the constructor. Dagger
// calls it again for every read of a result, and runs the function again unless it gives an equal object.
//
// Before 1.0, Dagger fills in a new handle each time, but a module may ask for the workspace itself. So only its owner is
// kept, to tell two workspaces in one session apart. From 1.0 on, a module may not ask, and its caller passes one handle.
func (m *Layerproof) keepWorkspace(ctx context.Context, ws *dagger.Workspace) error {
	version, err := dag.Version(ctx)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(version, "v0.") {
		m.Workspace = ws
		return nil
	}

	// The bindings of 1.0 lack both fields, so they are named as text.
	return dag.QueryBuilder().Select("currentWorkspace").Select("clientId").Bind(&m.WorkspaceClient).Execute(ctx)
}

// workspace gives the caller's workspace, or nil if the project does not come from one.
func (m *Layerproof) workspace() *dagger.Workspace {
	if m.WorkspaceClient == "" {
		return m.Workspace
	}
	return new(dagger.Workspace).WithGraphQLQuery(dag.QueryBuilder().Select("currentWorkspace"))
}
