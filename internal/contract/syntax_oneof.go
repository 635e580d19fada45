package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/yamlfile"
)

// oneOf is the values that something may have: one, or several written as {one_of: [a, b]}. It is nil if not given.
type oneOf[T any] []T

type alternatives[T any] struct {
	Values []T `yaml:"one_of,required" doc:"The values, of which any will do."`
}

func (a *alternatives[T]) Validate() error { return needs("one_of", len(a.Values)) }

func (o *oneOf[T]) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Get("one_of") == nil {
		*o = make(oneOf[T], 1)
		d.Decode(key, n, &(*o)[0])
		return
	}

	var given alternatives[T]
	d.Decode(key, n, &given)
	*o = given.Values
}

func (*oneOf[T]) Schema() yamlfile.Schema {
	return yamlfile.OneOf(yamlfile.SchemaOf(new(T)), yamlfile.SchemaOf(alternatives[T]{}))
}

// allows reports whether any of the values fits. Where none was given, everything does.
func (o oneOf[T]) allows(fits func(T) bool) bool { return o == nil || slices.ContainsFunc(o, fits) }

// is reports whether have is among the values, or none was given.
func is[T comparable](want oneOf[T], have T) bool { return want == nil || slices.Contains(want, have) }

// convert gives the same alternatives in another form, and nil for nil.
func convert[T, U any](values []T, form func(T) U) oneOf[U] {
	var converted oneOf[U]
	for _, v := range values {
		converted = append(converted, form(v))
	}
	return converted
}

// String gives "a or b".
func (o oneOf[T]) String() string { return o.join(func(v T) string { return fmt.Sprint(v) }) }

// join is String for values that need a format of their own.
func (o oneOf[T]) join(format func(T) string) string {
	return strings.Join(convert(o, format), " or ")
}
