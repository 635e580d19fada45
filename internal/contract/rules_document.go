package contract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/layerproof/layerproof/internal/yamlfile"
)

// dataFormat is a way to read a text as values. Its errors hold nothing of the text, which may be secret.
type dataFormat struct {
	name  string
	parse func(text []byte) (*yamlfile.Node, error)
}

var (
	jsonFormat = dataFormat{"JSON", parseJSON}
	yamlFormat = dataFormat{"YAML", parseYAML}

	errSyntax = errors.New("a syntax error")
)

func parseYAML(text []byte) (*yamlfile.Node, error) {
	// A tag such as !Ref is a mistake in a contract, but not in someone else's file.
	n, err := yamlfile.Parse("", text)
	if n == nil {
		return nil, errSyntax
	}

	// Programs differ in which of the two they take.
	if err != nil && strings.Contains(err.Error(), yamlfile.DuplicateKey) {
		return nil, errors.New("a key that is given twice")
	}
	return n, nil
}

func parseJSON(text []byte) (*yamlfile.Node, error) {
	// The decoder drops a byte order mark. It mends invalid UTF-8, as encoding/json does.
	text, err := unicode.UTF8BOM.NewDecoder().Bytes(text)
	if err != nil {
		return nil, errSyntax
	}

	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()

	var v any
	if !json.Valid(text) || decoder.Decode(&v) != nil {
		return nil, errSyntax
	}
	return nodeOf(v), nil
}

func nodeOf(v any) *yamlfile.Node {
	n := &yamlfile.Node{}
	switch v := v.(type) {
	case nil:
	case map[string]any:
		n.Kind = yamlfile.Map
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Keys = append(n.Keys, nodeOf(key))
			n.Items = append(n.Items, nodeOf(v[key]))
		}
	case []any:
		n.Kind = yamlfile.List
		for _, item := range v {
			n.Items = append(n.Items, nodeOf(item))
		}
	default:
		n.Kind = yamlfile.Scalar
		n.Text = fmt.Sprint(v)
		_, n.Quoted = v.(string)
	}
	return n
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// stepsOf splits "a.b[0]", or a JSON Pointer. "." is the whole document.
func stepsOf(path string) []string {
	pointer, isPointer := strings.CutPrefix(path, "/")
	if !isPointer {
		return strings.FieldsFunc(strings.TrimPrefix(path, "$."), func(r rune) bool { return strings.ContainsRune(".[]", r) })
	}

	steps := strings.Split(pointer, "/")
	for i, step := range steps {
		steps[i] = pointerEscapes.Replace(step)
	}
	return steps
}

var errIntoList = errors.New("a list on the way, where the path has a key and not an index")

// lookUp gives the value at a path, or nil. The error is for a path that cannot be the one that was meant.
func lookUp(root *yamlfile.Node, path string) (*yamlfile.Node, error) {
	return descend(root, stepsOf(path), !strings.HasPrefix(path, "/"))
}

// descend also takes several steps as one key, if keys may have dots. Otherwise "editor.tabSize" would be absent from
// a file that has just that key.
func descend(n *yamlfile.Node, steps []string, dotted bool) (*yamlfile.Node, error) {
	if len(steps) == 0 {
		return n, nil
	}

	if n.Kind == yamlfile.List {
		i, err := strconv.Atoi(steps[0])
		if err != nil || i < 0 {
			return nil, errIntoList
		}
		if i >= len(n.Items) {
			return nil, nil
		}
		return descend(n.Items[i], steps[1:], dotted)
	}

	for taken := 1; taken <= len(steps) && (dotted || taken == 1); taken++ {
		child := n.Get(strings.Join(steps[:taken], "."))
		if child == nil {
			continue
		}
		if found, err := descend(child, steps[taken:], dotted); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

// show gives a value of a contract on one line.
func show(n *yamlfile.Node) string {
	items := make([]string, len(n.Items))
	for i, item := range n.Items {
		items[i] = show(item)
		if n.Kind == yamlfile.Map {
			items[i] = n.Keys[i].Text + ": " + items[i]
		}
	}

	switch {
	case n.Kind == yamlfile.Null:
		return "null"
	case n.Kind == yamlfile.Map:
		return "{" + list(items) + "}"
	case n.Kind == yamlfile.List:
		return "[" + list(items) + "]"
	case n.Quoted:
		return strconv.Quote(n.Text)
	}
	return n.Text
}
