package scaffold

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	checks "github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

const head = "version: 1\nchecks:\n"

// Contract drafts the checks that most images should meet. Those that this one does not meet are written as comments.
func Contract(ctx context.Context, img *image.Image) ([]byte, error) {
	// What comes from the image may be no valid path, and a secret must not be copied into a file that is committed.
	candidates := slices.DeleteFunc(candidates(ctx, img), func(text string) bool {
		_, err := checks.Parse("", []byte(head+text))
		return err != nil || secretscan.InCommand(text, nil) != ""
	})
	contract, err := checks.Parse("the draft", []byte(head+strings.Join(candidates, "")))
	if err != nil {
		return nil, err
	}
	var met, unmet strings.Builder
	for i, verdict := range contract.Evaluate(ctx, checks.Subject{Image: img}) {
		switch verdict.Status {
		case report.Pass:
			met.WriteString(candidates[i])
		case report.Fail:
			fmt.Fprintf(&unmet, "\n  # Not met today. %s\n", phrase.Escape(phrase.Finding(verdict.Findings[0])))
			for line := range strings.Lines(candidates[i]) {
				unmet.WriteString("  # " + line[2:])
			}
		case report.Error:
		}
	}
	return []byte(head + met.String() + unmet.String()), ctx.Err()
}

func candidates(ctx context.Context, img *image.Image) []string {
	config := img.OCI().Config.Config
	homes := []string{"/root"}
	if db, err := img.Accounts(ctx); err == nil {
		if id, err := db.Resolve(config.User); err == nil && id.Home != "/" && id.Home != "/root" {
			homes = append(homes, id.Home)
		}
	}
	var clean, shipped []string
	consider := func(name string) {
		if len(img.Tree().GlobHistory(name)) == 0 {
			clean = append(clean, name)
		} else {
			shipped = append(shipped, name)
		}
	}
	for _, home := range homes {
		consider(path.Join(home, ".npm"))
		consider(path.Join(home, ".cache"))
	}
	consider("/var/lib/apt/lists/*_Packages*")
	var all []string
	for _, paths := range [][]string{clean, shipped} {
		if paths != nil {
			all = append(all, "  - name: no cache in any layer\n    absent: "+flow(paths)+"\n")
		}
	}
	all = append(all, "  - secrets: none\n", fmt.Sprintf("  - config:\n      user: %s\n      workdir: %s\n      entrypoint: %s\n      cmd: %s\n",
		literal(config.User), literal(config.WorkingDir), flow(config.Entrypoint), flow(config.Cmd)))
	if start := slices.Concat(config.Entrypoint, config.Cmd); len(start) > 0 && path.IsAbs(start[0]) {
		all = append(all, fmt.Sprintf("  - access: %s\n    can: execute\n", literal(start[0])))
	} else if len(start) > 0 && !strings.Contains(start[0], "/") {
		all = append(all, fmt.Sprintf("  - command: %s\n", literal(start[0])))
	}
	// A tenth of headroom lets routine updates through.
	megabytes := func(n int64) int64 { return n*11/10/1_000_000 + 1 }
	return append(all, fmt.Sprintf("  - budget: {download: %dMB, hidden: %dMB}\n", megabytes(img.Sizes().Download), megabytes(img.Sizes().Hidden)))
}

// literal is scalar for a contract, where a variable would be expanded.
func literal(text string) string { return scalar(strings.ReplaceAll(text, "${{", "$${{")) }

func flow(items []string) string {
	scalars := make([]string, len(items))
	for i, item := range items {
		scalars[i] = literal(item)
	}
	return "[" + strings.Join(scalars, ", ") + "]"
}
