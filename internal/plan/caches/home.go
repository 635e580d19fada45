package caches

import (
	"path"
	"slices"
	"strings"
)

// dir gives the folder as a RUN has it. It assumes the usual home, and a wrong guess only leaves a mount unused.
func (h *userHome) dir(st *step) string {
	if dir, _ := st.variable(h.variable); dir != "" {
		if !path.IsAbs(dir) {
			return path.Join(st.Op.GetExec().Meta.Cwd, dir)
		}
		return path.Clean(dir)
	}

	if st.AsRoot() {
		return path.Join("/root", h.name)
	}
	name, _, _ := strings.Cut(st.user(), ":")
	return path.Join("/home", name, h.name)
}

// objection is a reason, found in the base image, why a RUN cannot have the cache on a mount. The base is not known
// until the image is built.
func (h *userHome) objection(st *step) string {
	if h == nil || st.base == nil || st.base.Image == nil {
		return ""
	}
	has := func(name string) bool {
		_, err := st.base.Image.Tree().Stat(name)
		return err == nil
	}

	dir := h.dir(st)
	for _, cache := range h.caches {
		if has(path.Join(dir, cache)) {
			return "the base image has a cache at " + path.Join(dir, cache)
		}
	}
	if h.inPlace && !st.AsRoot() && !has(dir) {
		return "the base image has no " + dir + ", and a mount would make that folder root's"
	}
	return ""
}

// holds reports whether a path is one of the cache folders, in a user's home or, as in Rust's images, in /usr/local.
func (h *userHome) holds(dir string) bool {
	parent := path.Dir(dir)
	isHome := path.Base(parent) == h.name || parent == "/usr/local/"+strings.TrimPrefix(h.name, ".")
	return isHome && slices.Contains(h.caches, path.Base(dir))
}
