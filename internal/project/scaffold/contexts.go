package scaffold

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/plan"
)

// dockerFolders hold the Dockerfiles of what lies around them, and so say nothing of an image.
var dockerFolders = []string{
	"docker", ".docker", "dockerfile", "dockerfiles", "container", "containers", "build", "deploy", "deployment", "deployments",
	"ci", "hack", "infra", "ops", "package", "packaging",
}

func isDockerFolder(folder string) bool {
	return slices.Contains(dockerFolders, strings.ToLower(path.Base(folder)))
}

// chooseContext gives an image the folder that has what its steps read: the nearest one from the Dockerfile's upwards,
// or else one that is anywhere in the repository.
func (d *drafter) chooseContext(ctx context.Context, img *draftImage) {
	home := path.Dir(img.spec.Dockerfile.Value)
	img.spec.Context.Value = home

	// The plan comes with its mistakes, such as a source that this folder lacks.
	_, planned, _ := d.plan(ctx, img)
	if planned == nil {
		return
	}
	sources := contextSources(planned)

	upwards := foldersUpwards(home, slices.Contains(sources, "."))
	nearest := d.bestFolders(upwards, sources)[0]
	img.spec.Context.Value = nearest
	if d.lacks(nearest, sources) == 0 {
		return
	}

	best := d.bestFolders(slices.Concat(upwards, d.tree.folders), sources)
	if slices.Contains(best, nearest) || d.lacks(best[0], sources) >= requiredWeight {
		return // none is better; `examine` names what is missing
	}

	// Of several, docker/web.Dockerfile means web/, and app/Dockerfile a folder within app/.
	own := squash(variantOf(img.spec.Dockerfile.Value))
	related := slices.DeleteFunc(slices.Clone(best), func(folder string) bool {
		isWithin := home != "." && strings.HasPrefix(folder, home+"/")
		name := squash(path.Base(folder))
		return !isWithin && name != own && name != squash(path.Base(home))
	})

	switch {
	case len(related) == 1:
		img.spec.Context.Value = related[0]
	case d.lacks(nearest, sources) < requiredWeight:
		// A wildcard may be meant to match nothing, which is no reason to look in a stranger's folder.
	case len(best) == 1:
		img.spec.Context.Value = best[0]
		img.decisions = append(img.decisions, fmt.Sprintf("only %s has what the Dockerfile copies; keep it as the context if it is meant", best[0]))
	default:
		img.spec.Context.Value = best[0]
		img.decisions = append(img.decisions, fmt.Sprintf("choose the context; what the Dockerfile copies is in each of %s", listSome(best)))
	}
}

// contextSources lists what a plan's copies and bind mounts read from the build context.
func contextSources(p *plan.Plan) []string {
	var sources []string
	for _, n := range p.Nodes() {
		for i, input := range n.Inputs {
			if input.Folder == nil {
				continue
			}

			for _, c := range n.Copies(i) {
				sources = append(sources, c.Src)
			}
			for _, m := range n.Op.GetExec().GetMounts() {
				if int(m.Input) == i {
					sources = append(sources, m.Selector)
				}
			}
		}
	}

	for i, source := range sources {
		sources[i] = path.Join(".", path.Clean("/"+source))
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

// foldersUpwards lists a folder and those above it, likeliest context first. What copies its whole context from a
// folder such as docker/ means the code around that folder.
func foldersUpwards(home string, copiesAll bool) []string {
	folders := []string{home}
	for folder := home; folder != "."; {
		folder = path.Dir(folder)
		folders = append(folders, folder)
	}

	outside := 0
	for copiesAll && isDockerFolder(folders[outside]) {
		outside++
	}
	return slices.Concat(folders[outside:], folders[:outside])
}

// bestFolders keeps the folders that lack the least, in their order and each once.
func (d *drafter) bestFolders(folders, sources []string) []string {
	var best []string
	least := 0
	for _, folder := range folders {
		lack := d.lacks(folder, sources)
		if best == nil || lack < least {
			best = nil
			least = lack
		}
		if lack == least && !slices.Contains(best, folder) {
			best = append(best, folder)
		}
	}
	return best
}

// requiredWeight makes one missing file count for more than any number of wildcards without a match, which fail no build.
const requiredWeight = 1 << 16

// lacks measures how much of the sources a folder does not have.
func (d *drafter) lacks(folder string, sources []string) int {
	lack := 0
	for _, source := range sources {
		if !strings.ContainsAny(source, "*?[") {
			if _, err := os.Lstat(filepath.Join(d.abs(folder), source)); err != nil {
				lack += requiredWeight
			}
		} else if matches, _ := fs.Glob(os.DirFS(d.abs(folder)), source); len(matches) == 0 {
			lack++
		}
	}
	return lack
}

// listSome joins the first few names.
func listSome(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
