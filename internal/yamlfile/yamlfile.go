// Package yamlfile reads YAML and JSON files into Go values. It is strict, it keeps each scalar's text as it was
// written, and it reports every mistake with its line instead of stopping at the first.
//
// Parse turns a text into nodes, a Decoder fills Go values from them, and SchemaOf describes what the decoder takes.
package yamlfile

import "slices"

// Kind is the shape of a value.
type Kind int

// The shapes.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[k]
}

// Node is a value, with aliases and merge keys resolved.
type Node struct {
	Kind   Kind
	Line   int
	Text   string
	Quoted bool // so certainly a string
	// Verbatim marks a value from another file, in which the syntax of this one means nothing.
	Verbatim bool
	Keys     []*Node // of a Map
	Items    []*Node // of a List, or the values of a Map
}

// Get gives a Map's value for a key, or nil.
func (n *Node) Get(key string) *Node {
	if i := slices.IndexFunc(n.Keys, func(k *Node) bool { return k.Text == key }); i >= 0 {
		return n.Items[i]
	}
	return nil
}

// Without gives a Map less some keys.
func (n *Node) Without(keys ...string) *Node {
	dropped := map[string]bool{}
	for _, key := range keys {
		dropped[key] = true
	}

	rest := &Node{Kind: Map, Line: n.Line}
	for i, key := range n.Keys {
		if !dropped[key.Text] {
			rest.add(key, n.Items[i])
		}
	}
	return rest
}

// add gives a Map one more entry.
func (n *Node) add(key, value *Node) {
	n.Keys = append(n.Keys, key)
	n.Items = append(n.Items, value)
}
