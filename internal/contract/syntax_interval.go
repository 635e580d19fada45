package contract

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/layerproof/layerproof/internal/yamlfile"
)

// interval is an exact amount, or {min, max}.
type interval[T cmp.Ordered] struct{ bounds bounds[T] }

type bounds[T cmp.Ordered] struct {
	Min *T `yaml:"min" doc:"The least."`
	Max *T `yaml:"max" doc:"The most."`
}

func (b *bounds[T]) Validate() error {
	if b.Min == nil && b.Max == nil {
		return errors.New("the range needs `min` or `max`")
	}
	if b.Min != nil && b.Max != nil && *b.Min > *b.Max {
		return errors.New("`min` is more than `max`; swap them")
	}
	return nil
}

func (i *interval[T]) DecodeYAML(d *yamlfile.Decoder, key string, n *yamlfile.Node) {
	if n.Kind == yamlfile.Map && !isReference(n) {
		d.Decode(key, n, &i.bounds)
		return
	}

	d.Decode(key, n, &i.bounds.Min)
	i.bounds.Max = i.bounds.Min // the same pointer, which marks an exact amount
}

func (*interval[T]) Schema() yamlfile.Schema {
	return yamlfile.OneOf(yamlfile.AnyScalar(), yamlfile.SchemaOf(bounds[T]{}))
}

// unmet gives the bound that an amount breaks, or "".
func (i interval[T]) unmet(amount T) string {
	switch b := i.bounds; {
	case b.Min == b.Max && amount != *b.Min:
		return fmt.Sprint("a size of ", *b.Min)
	case b.Min != nil && amount < *b.Min:
		return fmt.Sprint("at least ", *b.Min)
	case b.Max != nil && amount > *b.Max:
		return fmt.Sprint("at most ", *b.Max)
	}
	return ""
}
