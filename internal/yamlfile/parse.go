package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
)

// Read parses the file at path. Its mistakes are reported under name.
func Read(path, name string) (*Node, error) {
	data, err := limits.ReadFile(path)
	if err != nil {
		return nil, problem.At(name, 0, "cannot be read: %v", problem.Cause(err))
	}
	return Parse(name, data)
}

// DecodeText gives the UTF-8 of a file that is in UTF-8 or, with a byte order mark, UTF-16.
func DecodeText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("is not UTF-8 text, nor UTF-16 with a byte order mark; save it as UTF-8")
	}
	return data, nil
}

// Parse reads one document, in an encoding that DecodeText takes. It may give a node along with its mistakes.
func Parse(name string, data []byte) (*Node, error) {
	data, err := DecodeText(data)
	if err != nil {
		return nil, problem.At(name, 0, "%v", err)
	}

	// The parser builds every value before they can be counted, at a hundred times the size of their text.
	separators := bytes.Count(data, []byte(",")) + bytes.Count(data, []byte("\n"))
	if separators > limits.YAMLNodes {
		return nil, problem.At(name, 0, "has more than the limit of %d values", limits.YAMLNodes)
	}

	if json.Valid(data) {
		data = jsonEscape.ReplaceAllFunc(data, asYAMLEscape)
	}
	parsed, err := parseOnlyDocument(name, data)
	if err != nil {
		return nil, err
	}
	if parsed == nil {
		return &Node{}, nil
	}

	c := converter{name: name}
	root, err := c.convert(parsed, 0)
	if err != nil {
		return nil, err
	}
	return root, c.problems.Err()
}

// parseOnlyDocument gives the value of the first document, or nil if there is none. Any others must be empty.
func parseOnlyDocument(name string, data []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))

	var first *yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)

		switch {
		case errors.Is(err, io.EOF):
			return first, nil
		case err != nil:
			return nil, syntaxError(name, string(data), err)
		case first == nil:
			first = document.Content[0]
		case document.Content[0].ShortTag() != nullTag:
			return nil, problem.At(name, document.Line, "a second document starts here; remove the --- and join the two")
		}
	}
}

// jsonEscape matches a surrogate pair, or else any other escape, so that the second half of \\ starts none.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// asYAMLEscape respells the escapes that JSON has and the YAML parser lacks: \/ and surrogate pairs.
func asYAMLEscape(escape []byte) []byte {
	isPair := len(escape) > 2
	if escape[1] != '/' && !isPair {
		return escape
	}

	var text string
	if err := json.Unmarshal([]byte(`"`+string(escape)+`"`), &text); err != nil {
		return escape
	}
	return []byte(text)
}
