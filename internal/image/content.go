package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/limits"
)

var errEnough = errors.New("all wanted entries were read")

// Read hands over the content of regular files. It passes once over each layer that holds one, and layers are read in
// parallel, so read must be safe for that.
func (img *Image) Read(ctx context.Context, wanted []index.Pos, read func(at index.Pos, content io.Reader) error) error {
	byLayer := map[int]map[int]bool{}
	for _, at := range wanted {
		if byLayer[int(at.Layer)] == nil {
			byLayer[int(at.Layer)] = map[int]bool{}
		}
		byLayer[int(at.Layer)][int(at.Ordinal)] = true
	}
	return EachLayer(ctx, img.oci, func(i int) bool { return byLayer[i] != nil }, func(ctx context.Context, i int) error {
		left := len(byLayer[i])
		err := img.oci.ReadLayer(ctx, i, func(r io.Reader) error {
			return index.Walk(r, func(ordinal int, _ *index.Entry, content io.Reader) error {
				if !byLayer[i][ordinal] {
					return nil
				}
				if err := read(index.Pos{Layer: int32(i), Ordinal: int32(ordinal)}, content); err != nil {
					return err
				}
				if left--; left == 0 {
					return errEnough
				}
				return nil
			})
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
}

// ReadFile gives the content of one regular file.
func (img *Image) ReadFile(ctx context.Context, f *index.File) ([]byte, error) {
	if f.Type != index.Regular {
		return nil, fmt.Errorf("%s is a %s, not a file", f.Node.Path(), f.Type)
	}
	var data []byte
	err := img.Read(ctx, []index.Pos{f.Content}, func(_ index.Pos, r io.Reader) (err error) {
		data, err = limits.ReadAll(r, limits.Content)
		return err
	})
	return data, err
}

// Processor says what a regular file was built for. It reads the file only if the index does not say.
func (img *Image) Processor(ctx context.Context, f *index.File) (index.Processor, error) {
	if f.Peeked {
		return f.Processor, nil
	}

	var processor index.Processor
	err := img.Read(ctx, []index.Pos{f.Content}, func(_ index.Pos, r io.Reader) (err error) {
		processor, err = index.ReadProcessor(r)
		return err
	})
	return processor, err
}

// Accounts reads the image's own passwd and group files, either of which may be missing.
func (img *Image) Accounts(ctx context.Context) (account.DB, error) {
	var texts [2]string
	for i, name := range []string{"/etc/passwd", "/etc/group"} {
		f, err := img.tree.Stat(name)
		if err != nil || f.Type != index.Regular {
			continue
		}
		if texts[i] = f.More().Digest; f.Path != name || texts[i] == "" && f.Size > 0 {
			data, err := img.ReadFile(ctx, f)
			if err != nil {
				return account.DB{}, err
			}
			texts[i] = string(data)
		}
	}
	return account.Parse(texts[0], texts[1]), nil
}

// Env gives the value of a variable in the image's config.
func (img *Image) Env(name string) (string, bool) {
	for _, kv := range slices.Backward(img.oci.Config.Config.Env) {
		if value, ok := strings.CutPrefix(kv, name+"="); ok {
			return value, true
		}
	}
	return "", false
}
