package size

import (
	"fmt"

	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/plan/caches"
	"github.com/layerproof/layerproof/report"
)

// CachesInView finds the package managers' caches that the final file system has.
func CachesInView(img *image.Image) []report.Advice {
	var dirs []*index.Node
	tools := map[*index.Node]string{}
	img.Tree().Root().Walk(func(n *index.Node) bool {
		if dir := n.Final(); dir == nil || dir.Type != index.Dir || n.Name() == "node_modules" {
			return false
		}
		tool := caches.Recognise(n.Path())
		if tool != "" {
			dirs, tools[n] = append(dirs, n), tool
		}
		return tool == ""
	})
	advice := []report.Advice{}
	if dirs == nil {
		return advice
	}
	unsaved := linkedFromOutside(img, tools)
	for _, n := range dirs {
		var total int64
		var biggest *index.File
		for f := range n.Files() {
			if f.Size == 0 || unsaved[f.Content] {
				continue
			}
			if total, unsaved[f.Content] = total+f.Size, true; biggest == nil || f.Size > biggest.Size {
				biggest = f
			}
		}
		if total >= worthAdvice {
			origin := *img.Origin(biggest.Layer)
			message := fmt.Sprintf("%s is a cache of %s. Delete it in the step that wrote it (%s), or keep it on a cache mount.", n.Path(), tools[n], phrase.Origin(origin))
			advice = append(advice, report.Advice{Cause: "cache-in-view", Path: n.Path(), Saves: total, Origin: origin, Message: message})
		}
	}
	return advice
}

// linkedFromOutside finds the contents that would stay without the caches. uv and pnpm install by hard links to theirs.
func linkedFromOutside(img *image.Image, tools map[*index.Node]string) map[index.Pos]bool {
	outside := map[index.Pos]bool{}
	img.Tree().Root().Walk(func(n *index.Node) bool {
		f := n.Final()
		if f != nil && f.Size > 0 {
			outside[f.Content] = true
		}
		return f != nil && tools[n] == ""
	})
	return outside
}
