package imagetest

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// Savings gives a YAML text as editors and scripts save it. Each has the same meaning.
func Savings(t T, text string) map[string]string {
	t.Helper()

	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		require.NoError(t, err)
		return encoded
	}

	var tabbed bytes.Buffer
	require.NoError(t, json.Indent(&tabbed, asJSON(t, text), "", "\t"))

	return map[string]string{
		"CRLF":         crlf,
		"CR":           strings.ReplaceAll(text, "\n", "\r"),
		"BOM":          "\ufeff" + text,
		"BOM and CRLF": "\ufeff" + crlf,
		"UTF-16LE":     utf16(unicode.LittleEndian),
		"UTF-16BE":     utf16(unicode.BigEndian),

		"markers":             "---\n" + text + "...\n",
		"empty last document": text + "---\n",
		"no last newline":     strings.TrimSuffix(text, "\n"),
		"trailing blanks":     strings.ReplaceAll(text, "\n", " \t\n"),

		"JSON":                      string(asJSON(t, text)),
		"JSON with tabs":            tabbed.String(),
		"JSON with escaped slashes": strings.ReplaceAll(tabbed.String(), "/", `\/`),
	}
}

func asJSON(t T, text string) []byte {
	var v any
	require.NoError(t, yaml.Unmarshal([]byte(text), &v))
	return JSON(v)
}

// Validator compiles a JSON Schema, and gives a function that holds a YAML text against it.
func Validator(t T, generate func() ([]byte, error)) func(text string) error {
	t.Helper()
	decode := func(data []byte) any {
		v, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		require.NoError(t, err)
		return v
	}

	text, err := generate()
	require.NoError(t, err)

	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", decode(text)))
	schema, err := compiler.Compile("schema.json")
	require.NoError(t, err)

	return func(text string) error { return schema.Validate(decode(asJSON(t, text))) }
}
