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

// errEnough ends a pass over a layer early.
var errEnough = errors.New("all wanted entries were read")

// Read hands over the content of regular files. It passes once over each layer that holds one, and layers are read in
// parallel, so read must be safe for that.
func (img *Image) Read(ctx context.Context, wanted []index.Pos, read func(at index.Pos, content io.Reader) error) error {
	if img.seeker != nil {
		return img.seeker.read(ctx, wanted, read)
	}

	byLayer := map[int]map[int]bool{}
	for _, at := range wanted {
		layer := int(at.Layer)
		if byLayer[layer] == nil {
			byLayer[layer] = map[int]bool{}
		}
		byLayer[layer][int(at.Ordinal)] = true
	}

	holdsWanted := func(layer int) bool { return byLayer[layer] != nil }
	return EachLayer(ctx, img.oci, holdsWanted, func(ctx context.Context, layer int) error {
		return img.readEntries(ctx, layer, byLayer[layer], read)
	})
}

// readEntries passes over one layer, as far as the last of the entries with the given ordinals.
func (img *Image) readEntries(ctx context.Context, layer int, ordinals map[int]bool, read func(index.Pos, io.Reader) error) error {
	left := len(ordinals)
	visit := func(ordinal int, _ *index.Entry, content io.Reader) error {
		if !ordinals[ordinal] {
			return nil
		}
		if err := read(index.Pos{Layer: int32(layer), Ordinal: int32(ordinal)}, content); err != nil {
			return err
		}

		left--
		if left == 0 {
			return errEnough
		}
		return nil
	}

	err := img.oci.ReadLayer(ctx, layer, func(r io.Reader) error { return index.Walk(r, visit) })
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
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
	passwd, err := img.accountFile(ctx, "/etc/passwd")
	if err != nil {
		return account.DB{}, err
	}
	group, err := img.accountFile(ctx, "/etc/group")
	if err != nil {
		return account.DB{}, err
	}
	return account.Parse(passwd, group), nil
}

// accountFile gives the text of /etc/passwd or /etc/group, or "" if the image has no such file.
func (img *Image) accountFile(ctx context.Context, name string) (string, error) {
	f, err := img.tree.Stat(name)
	if err != nil || f.Type != index.Regular {
		return "", nil //nolint:nilerr // an image need not have accounts
	}

	// The index has the text, unless the file is very large or was scanned under another name and then linked to.
	text := f.More().Digest
	if f.Path == name && (text != "" || f.Size == 0) {
		return text, nil
	}

	data, err := img.ReadFile(ctx, f)
	return string(data), err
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
