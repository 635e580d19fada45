package linkage

import (
	"bytes"
	"encoding/binary"
	"path"
)

// The layout of /etc/ld.so.cache, from glibc's sysdeps/generic/dl-cache.h. Before glibc 2.32, a table in an older
// format comes first.
const (
	cacheMagic      = "glibc-ld.so.cache1.1"
	cacheHeaderSize = 48
	cacheEntrySize  = 24

	cacheFlagsOffset = 28
	cacheBigEndian   = 3
)

// parseCache gives the paths that ldconfig recorded for each library. The loader reads this and not ld.so.conf, so a
// library that was copied to /usr/local/lib without running ldconfig is not found. It ignores a damaged cache, too.
func parseCache(data []byte) map[string][]string {
	paths := map[string][]string{}
	start := bytes.Index(data, []byte(cacheMagic))
	if start < 0 || len(data)-start < cacheHeaderSize {
		return paths
	}
	data = data[start:]

	var order binary.ByteOrder = binary.LittleEndian
	if data[cacheFlagsOffset]&cacheBigEndian == cacheBigEndian {
		order = binary.BigEndian
	}
	textAt := func(field []byte) string {
		offset := min(int64(order.Uint32(field)), int64(len(data)))
		return cString(data[offset:])
	}

	// The number of entries follows the magic. Each has its flags, and then the offsets of a name and of a path.
	count := order.Uint32(data[len(cacheMagic):])
	entries := data[cacheHeaderSize:]
	for ; count > 0 && len(entries) >= cacheEntrySize; count-- {
		name, file := textAt(entries[4:]), textAt(entries[8:])
		if path.IsAbs(file) {
			paths[name] = append(paths[name], file)
		}
		entries = entries[cacheEntrySize:]
	}
	return paths
}
