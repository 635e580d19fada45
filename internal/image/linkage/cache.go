package linkage

import (
	"bytes"
	"encoding/binary"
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
	text := func(offset []byte) string { return cString(data[min(int64(order.Uint32(offset)), int64(len(data))):]) }

	entries := data[cacheHeaderSize:]
	for left := order.Uint32(data[len(cacheMagic):]); left > 0 && len(entries) >= cacheEntrySize; left-- {
		name, file := text(entries[4:]), text(entries[8:])
		if len(file) > 0 && file[0] == '/' {
			paths[name] = append(paths[name], file)
		}
		entries = entries[cacheEntrySize:]
	}
	return paths
}
