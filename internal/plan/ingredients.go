package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"
)

// Ingredients are what an engine's cache key for one step is made of, each part under a name that a person knows.
// An image that steps start or copy from is listed too, with a Base in place of a Step.
type Ingredients struct {
	Step *Step
	Base *Base

	// Parent is the position of what the step adds its layer to, or -1 for scratch. Any change there runs the step.
	Parent int
	// Sources are the positions of the stages and images that it copies or mounts. Only the files that it takes count.
	Sources []int

	// Written is a hash of the instruction as it is written, and Operation of what that comes to for the engine.
	Written, Operation string
	// Values are those that the operation may depend on, beside the instruction.
	Values []Value
	// Files are what it reads of the build contexts. Wide is set if it takes a whole folder.
	Files []File
	Wide  bool
	// Unchecked is set if it downloads something that may change while the Dockerfile stays the same.
	Unchecked bool
}

// Ingredients lists the steps and the bases, each after those that it needs. It is for a plan that has not been edited.
func (p *Plan) Ingredients(ctx context.Context) ([]Ingredients, error) {
	snapshots, err := p.firstSnapshots(ctx)
	if err != nil {
		return nil, err
	}
	reads, err := p.readsIn(snapshots)
	if err != nil {
		return nil, err
	}

	l := &ingredientLister{
		plan:      p,
		snapshots: snapshots,
		reads:     map[*Node][]contextRead{},
		scopes:    p.stepScopes(),
		positions: map[*Node]int{},
	}
	for _, r := range reads {
		l.reads[r.node] = append(l.reads[r.node], r)
	}

	for _, n := range p.Nodes() {
		switch {
		case n.Base != nil:
			l.add(n, Ingredients{Base: n.Base, Parent: -1})
		case isStepResult(n):
			for _, step := range n.Steps {
				l.add(n, l.ofStep(step))
			}
		}
	}
	return l.list, nil
}

// isStepResult is false for the nodes that only supply a step, such as a download or a here-document.
func isStepResult(n *Node) bool {
	return n.Op.GetSource() == nil && len(n.Steps) > 0 && n.Steps[0].Node() == n
}

type ingredientLister struct {
	plan      *Plan
	snapshots map[*Folder]*Snapshot
	reads     map[*Node][]contextRead
	scopes    map[int]stepScope

	list      []Ingredients
	positions map[*Node]int // of the first step that each node serves
}

func (l *ingredientLister) add(n *Node, in Ingredients) {
	if _, listed := l.positions[n]; !listed {
		l.positions[n] = len(l.list)
	}
	l.list = append(l.list, in)
}

func (l *ingredientLister) ofStep(step *Step) Ingredients {
	written := l.plan.written(step)
	in := Ingredients{Step: step, Parent: -1, Written: hash(written)}

	if position, listed := l.positions[step.Node().Parent()]; listed {
		in.Parent = position
	}
	in.Operation = l.gather(step.Node(), &in)
	in.Values = l.plan.valuesOf(step, written, l.scopes[step.Line])
	return in
}

// gather notes what a node reads, along with the nodes that only supply it, and gives a hash of their operations.
func (l *ingredientLister) gather(n *Node, in *Ingredients) string {
	for _, r := range l.reads[n] {
		l.gatherFiles(r, in)
	}
	in.Unchecked = in.Unchecked || n.isUncheckedDownload()

	parts := l.plan.nodeParts(n)
	for _, input := range n.Inputs {
		position, listed := l.positions[input]
		switch {
		case input.Folder != nil:
			l.gatherSourceFolders(n, input, in)
		case !listed:
			parts = append(parts, l.gather(input, in))
		case position != in.Parent:
			in.Sources = append(in.Sources, position)
		}
	}
	return hash(parts...)
}

func (l *ingredientLister) gatherFiles(r contextRead, in *Ingredients) {
	if r.folder == l.plan.Context && in.Files == nil {
		in.Files = slices.Clip(r.files) // the usual case, in which a large list need not be copied
		return
	}

	for _, file := range r.files {
		file.Name = l.plan.describe(r.folder, file.Name)
		in.Files = append(in.Files, file)
	}
}

// gatherSourceFolders adds the folders that a node copies. Their own modes are not copied, but are in the cache key.
func (l *ingredientLister) gatherSourceFolders(n, source *Node, in *Ingredients) {
	for _, c := range n.Copies(slices.Index(n.Inputs, source)) {
		if len(c.IncludePatterns) > 0 {
			continue
		}

		name := strings.Trim(c.Src, "/")
		if folder, found := l.snapshots[source.Folder].File(name); found && folder.Mode.IsDir() {
			folder.Name = l.plan.describe(source.Folder, name)
			in.Files = append(in.Files, folder)
			in.Wide = true
		}
		in.Wide = in.Wide || name == ""
	}
}

func (n *Node) isUncheckedDownload() bool {
	source := n.Op.GetSource()
	if source == nil || n.Base != nil || n.Folder != nil {
		return false
	}

	checksummed := source.Attrs[pb.AttrHTTPChecksum] != "" || source.Attrs[pb.AttrGitChecksum] != ""
	byCommit := strings.HasPrefix(source.Identifier, "git://") && commitRef.MatchString(source.Identifier)
	return !checksummed && !byCommit
}

// written gives a step's instruction with its here-documents, and with its secrets.
func (p *Plan) written(step *Step) string {
	if strings.HasPrefix(step.Instruction, "ONBUILD ") {
		return step.Instruction // its line is that of the FROM
	}

	instruction := p.source.instructions[step.Line]
	text := instruction.Original
	for _, document := range instruction.Heredocs {
		text += "\n" + document.Content
	}
	return text
}
