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
	advice := []report.Advice{}
	dirs, tools := findCaches(img)
	if len(dirs) == 0 {
		return advice
	}

	counted := linkedFromOutside(img, tools)
	for _, dir := range dirs {
		saves, biggest := measureCache(dir, counted)
		if saves < worthAdvice {
			continue
		}

		origin := *img.OriginOf(biggest)
		message := fmt.Sprintf("%s is a cache of %s. Delete it in the step that wrote it (%s), or keep it on a cache mount.",
			dir.Path(), tools[dir], phrase.Origin(origin))
		advice = append(advice, report.Advice{Cause: "cache-in-view", Path: dir.Path(), Saves: saves, Origin: origin, Message: message})
	}
	return advice
}

// findCaches gives the folders of the caches in path order, and the tool that each belongs to.
func findCaches(img *image.Image) (dirs []*index.Node, tools map[*index.Node]string) {
	tools = map[*index.Node]string{}

	img.Tree().Root().Walk(func(n *index.Node) bool {
		if dir := n.Final(); dir == nil || dir.Type != index.Dir || n.Name() == "node_modules" {
			return false
		}

		tool := caches.Recognise(n.Path())
		if tool == "" {
			return true
		}
		dirs = append(dirs, n)
		tools[n] = tool
		return false
	})
	return dirs, tools
}

// measureCache adds up the contents beneath dir that are not yet counted, and marks them so. Hard links count once.
func measureCache(dir *index.Node, counted map[index.Pos]bool) (total int64, biggest *index.File) {
	for f := range dir.Files() {
		if f.Size == 0 || counted[f.Content] {
			continue
		}

		counted[f.Content] = true
		total += f.Size
		if biggest == nil || f.Size > biggest.Size {
			biggest = f
		}
	}
	return total, biggest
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
