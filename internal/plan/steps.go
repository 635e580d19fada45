package plan

import (
	"slices"
	"strings"
)

// nodeLines has, for each node, the first lines of the instructions that it serves.
type nodeLines map[*Node][]int

// makeSteps gives the plan and its nodes their steps. The names are those that the converter gave the nodes.
func (p *Plan) makeSteps(lines nodeLines, names map[*Node]string) {
	nodes := p.Nodes()
	linked := linkedLayers(nodes, lines)

	for _, n := range nodes {
		for _, line := range lines[n] {
			if !p.isStep(n, line) || slices.Contains(linked[n], line) {
				continue
			}

			step := p.newStep(line, names[n])
			step.Nodes = append(ownInputs(n, lines), n)
			for _, member := range step.Nodes {
				member.Steps = append(member.Steps, step)
			}
			p.Steps = append(p.Steps, step)
		}
	}

	byLine := func(a, b *Step) int { return a.Line - b.Line }
	slices.SortStableFunc(p.Steps, byLine)
	for _, n := range nodes {
		slices.SortStableFunc(n.Steps, byLine)
	}
}

// linkedLayers finds the layers of each COPY --link. That is a copy onto scratch and then a merge, and its step
// belongs to the merge.
func linkedLayers(nodes []*Node, lines nodeLines) nodeLines {
	linked := nodeLines{}
	for _, n := range nodes {
		if n.Op.GetMerge() != nil {
			layer := n.Inputs[len(n.Inputs)-1]
			linked[layer] = append(linked[layer], lines[n]...)
		}
	}
	return linked
}

// isStep reports whether a node is a step of a line. An image is one where a stage starts from it, and not where it is
// copied from. A build context never is.
func (p *Plan) isStep(n *Node, line int) bool {
	if n.Base == nil {
		return n.Folder == nil
	}

	stage := p.source.stageAt(line)
	return stage.line == line && stage.ref == n.Base.Ref
}

func (p *Plan) newStep(line int, nodeName string) *Step {
	stage := p.source.stageAt(line)
	step := &Step{Line: line, Stage: stage.name, Instruction: p.source.instructionAt(line)}

	// An ONBUILD trigger has the line of the FROM that set it off, so only its node's name tells what it is.
	if _, trigger, ok := strings.Cut(nodeName, "] ONBUILD "); ok && stage.line == line {
		step.Instruction = p.source.stepName("ONBUILD " + trigger)
	}
	return step
}

// ownInputs lists the nodes that work for n's step alone: its downloads, its here-documents and its linked layer.
func ownInputs(n *Node, lines nodeLines) []*Node {
	var nodes []*Node
	for i, in := range n.Inputs {
		isLinkedLayer := n.Op.GetMerge() != nil && i == len(n.Inputs)-1
		hasNoStep := len(lines[in]) == 0 && in.Base == nil && in.Folder == nil
		if isLinkedLayer || hasNoStep {
			nodes = append(nodes, ownInputs(in, lines)...)
			nodes = append(nodes, in)
		}
	}
	return nodes
}
