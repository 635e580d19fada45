package dagger

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/plan"
)

// literal makes a here-document or a cache's seed without the helper. So a cache outlives an upgrade of the helper.
// It reports false for any other node.
func (e *Engine[D]) literal(n *plan.Node) (d D, ok bool) {
	actions := n.Op.GetFile().GetActions()
	isStep := len(n.Steps) > 0 && n.Steps[0].Node() == n
	if len(actions) != 1 || len(n.Inputs) > 0 || isStep {
		return d, false
	}

	// Dagger's API carries text, not bytes.
	if file := actions[0].GetMkfile(); file != nil && utf8.Valid(file.Data) {
		return e.runtime.NewFile(file.Path, string(file.Data), int(file.Mode)), true
	}
	if dir := actions[0].GetMkdir(); dir != nil && dir.Owner == nil {
		return e.runtime.NewFolder(dir.Path, int(dir.Mode)), true
	}
	return d, false
}

// upload brings the paths of a build context that the plan reads into the engine.
func (e *Engine[D]) upload(ctx context.Context, folder *plan.Folder, reads []string) (d D, err error) {
	if err := folder.Fetch(reads); err != nil {
		return d, err
	}

	include, err := folder.Follow(reads)
	if err != nil {
		return d, err
	}
	return e.runtime.Sync(ctx, e.runtime.Upload(folder.Dir, include, folder.Excludes))
}

// nodeInput is one of a node's inputs, by its index.
type nodeInput struct {
	node  *plan.Node
	index int
}

// narrow gives the paths that a node reads of an input that is a build context, once that is in the engine.
func (b *build[D]) narrow(ctx context.Context, in nodeInput) (d D, err error) {
	ctx, end := b.engine.spans.Hide(ctx, "narrow the build context")
	defer end()

	source := in.node.Inputs[in.index]
	include, err := source.Folder.Follow(in.node.Reads(in.index))
	if err != nil {
		return d, err
	}
	return b.engine.runtime.Sync(ctx, b.engine.runtime.Filter(b.results[source].dir, include))
}

// narrowAhead narrows the build contexts for each step, while the steps before it run. A failure is left for the step.
func (b *build[D]) narrowAhead(ctx context.Context, inputs []nodeInput) {
	for _, in := range inputs {
		select {
		case <-b.results[in.node.Inputs[in.index]].ready:
			_, _ = b.narrowed[in]()
		case <-ctx.Done():
			return
		}
	}
}

// fetch gives a git repository or a download.
func (e *Engine[D]) fetch(ctx context.Context, source *pb.SourceOp) (D, error) {
	if strings.HasPrefix(source.Identifier, "git://") {
		return e.clone(ctx, source)
	}

	download := e.runtime.Download(source.Identifier, source.Attrs[pb.AttrHTTPFilename], source.Attrs[pb.AttrHTTPChecksum])
	return e.runtime.Sync(ctx, download)
}

// clone takes a source whose identifier is git://REPOSITORY#REF:SUBDIR.
func (e *Engine[D]) clone(ctx context.Context, source *pb.SourceOp) (D, error) {
	_, fragment, _ := strings.Cut(source.Identifier, "#")
	ref, subdir, _ := strings.Cut(fragment, ":")
	// BuildKit keeps .git only for a whole repository.
	keepGitDir := source.Attrs[pb.AttrKeepGitDir] != "" && subdir == ""

	d, commit, err := e.runtime.Clone(ctx, source.Attrs[pb.AttrFullRemoteURL], ref, subdir, keepGitDir)
	if err != nil {
		return d, err
	}
	if want := source.Attrs[pb.AttrGitChecksum]; !strings.HasPrefix(commit, want) {
		return d, fmt.Errorf("the checksum is %s, but the commit is %s", want, commit)
	}
	return e.runtime.Sync(ctx, d)
}
