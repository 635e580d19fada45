package yamlfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
)

// DuplicateKey is in the message about a key that a mapping has twice.
const DuplicateKey = "duplicate key"

const nullTag = "!!null"

// converter turns the YAML library's nodes into ours. It expands aliases, so it also enforces the limits that keep a
// small file from becoming a huge value.
type converter struct {
	name     string
	count    int // of the values so far
	problems problem.List
}

// convert returns an error only for a limit. It records other mistakes, and goes on.
func (c *converter) convert(y *yaml.Node, depth int) (*Node, error) {
	// A long text counts as several values, since each use of it is work for the decoder.
	c.count += 1 + len(y.Value)/64
	if c.count > limits.YAMLNodes {
		return nil, problem.At(c.name, y.Line, "has more than the limit of %d values once its aliases are expanded", limits.YAMLNodes)
	}
	if depth > limits.YAMLDepth {
		return nil, problem.At(c.name, y.Line, "is nested deeper than the limit of %d levels, or an alias contains itself", limits.YAMLDepth)
	}

	switch y.Kind {
	case yaml.AliasNode:
		return c.convert(y.Alias, depth+1)
	case yaml.ScalarNode:
		return c.scalar(y), nil
	}

	children := make([]*Node, len(y.Content))
	for i, child := range y.Content {
		converted, err := c.convert(child, depth+1)
		if err != nil {
			return nil, err
		}
		children[i] = converted
	}

	if y.Kind == yaml.SequenceNode {
		return &Node{Kind: List, Line: y.Line, Items: children}, nil
	}
	return c.mapping(y.Line, children), nil
}

func (c *converter) scalar(y *yaml.Node) *Node {
	tag := y.ShortTag()
	if tag == nullTag {
		return &Node{Kind: Null, Line: y.Line}
	}

	// YAML's own tags start with !!. Any other is a value that starts with !, and was not quoted.
	if !strings.HasPrefix(tag, "!!") {
		c.errorf(y.Line, "%s is read as a YAML tag; quote the value", y.Tag)
	}
	return &Node{Kind: Scalar, Line: y.Line, Text: y.Value, Quoted: y.Style != 0}
}

// mapping takes keys and values in turn.
func (c *converter) mapping(line int, keysAndValues []*Node) *Node {
	n := &Node{Kind: Map, Line: line}
	keyLines := map[string]int{}

	var merged []*Node
	for pair := range slices.Chunk(keysAndValues, 2) {
		key, value := pair[0], pair[1]
		isMerge := key.Text == "<<" && !key.Quoted
		firstLine, seen := keyLines[key.Text]

		switch {
		case key.Kind != Scalar:
			c.errorf(key.Line, "a key must be a single value, not %s; quote it", key.Kind)
		case isMerge && value.Kind == List:
			merged = append(merged, value.Items...)
		case isMerge:
			merged = append(merged, value)
		case seen:
			c.errorf(key.Line, "%s %q, first given on line %d; keep one", DuplicateKey, key.Text, firstLine)
		default:
			keyLines[key.Text] = key.Line
			n.add(key, value)
		}
	}

	// The mapping's own keys outweigh merged ones, and an earlier merge outweighs a later.
	for _, other := range merged {
		if other.Kind != Map {
			c.errorf(other.Line, "<< merges mappings, and this is %s", other.Kind)
		}

		for i, key := range other.Keys {
			if _, seen := keyLines[key.Text]; !seen {
				keyLines[key.Text] = key.Line
				n.add(key, other.Items[i])
			}
		}
	}
	return n
}

func (c *converter) errorf(line int, format string, args ...any) {
	c.problems.Add(problem.At(c.name, line, format, args...))
}
