package scaffold

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/contract"
	"github.com/layerproof/layerproof/internal/image"
	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

const head = "version: 1\nchecks:\n"

// Contract drafts the checks that most images should meet. Those that this one does not meet are written as comments.
func Contract(ctx context.Context, img *image.Image) ([]byte, error) {
	// What comes from the image may be no valid path, and a secret must not be copied into a file that is committed.
	candidates := slices.DeleteFunc(candidateChecks(ctx, img), func(text string) bool {
		_, err := contract.Parse("", []byte(head+text))
		return err != nil || secretscan.InCommand(text, nil) != ""
	})
	draft, err := contract.Parse("the draft", []byte(head+strings.Join(candidates, "")))
	if err != nil {
		return nil, err
	}

	var met, unmet strings.Builder
	for i, verdict := range draft.Evaluate(ctx, contract.Subject{Image: img}) {
		switch verdict.Status {
		case report.Pass:
			met.WriteString(candidates[i])
		case report.Fail:
			fmt.Fprintf(&unmet, "\n  # Not met today. %s\n", phrase.Escape(phrase.Finding(verdict.Findings[0])))
			for line := range strings.Lines(candidates[i]) {
				unmet.WriteString("  # " + strings.TrimPrefix(line, "  "))
			}
		case report.Error:
			// A check that cannot look at this image is left out.
		}
	}
	return []byte(head + met.String() + unmet.String()), ctx.Err()
}

// candidateChecks gives each check as the lines that a contract has for it.
func candidateChecks(ctx context.Context, img *image.Image) []string {
	return slices.Concat(
		cacheChecks(ctx, img),
		[]string{"  - secrets: none\n", configCheck(img)},
		startChecks(img),
		[]string{budgetCheck(img)},
	)
}

// cacheChecks keeps the caches that the image ships in a check of their own, so that the others can be met today.
func cacheChecks(ctx context.Context, img *image.Image) []string {
	var caches []string
	for _, home := range homes(ctx, img) {
		caches = append(caches, path.Join(home, ".npm"), path.Join(home, ".cache"))
	}
	caches = append(caches, "/var/lib/apt/lists/*_Packages*")

	var absent, shipped []string
	for _, name := range caches {
		if len(img.Tree().GlobHistory(name)) == 0 {
			absent = append(absent, name)
		} else {
			shipped = append(shipped, name)
		}
	}

	var checks []string
	for _, paths := range [][]string{absent, shipped} {
		if len(paths) > 0 {
			checks = append(checks, "  - name: no cache in any layer\n    absent: "+flow(paths)+"\n")
		}
	}
	return checks
}

// homes lists root's home and, if the image's user has another, that one.
func homes(ctx context.Context, img *image.Image) []string {
	accounts, err := img.Accounts(ctx)
	if err != nil {
		return []string{"/root"}
	}

	user, err := accounts.Resolve(img.OCI().Config.Config.User)
	if err != nil || user.Home == "/" || user.Home == "/root" {
		return []string{"/root"}
	}
	return []string{"/root", user.Home}
}

func configCheck(img *image.Image) string {
	config := img.OCI().Config.Config
	return fmt.Sprintf("  - config:\n      user: %s\n      workdir: %s\n      entrypoint: %s\n      cmd: %s\n",
		literal(config.User), literal(config.WorkingDir), flow(config.Entrypoint), flow(config.Cmd))
}

// startChecks asks that the program which the image starts can be run. A relative path gets no check.
func startChecks(img *image.Image) []string {
	config := img.OCI().Config.Config
	start := slices.Concat(config.Entrypoint, config.Cmd)
	if len(start) == 0 {
		return nil
	}

	program := start[0]
	switch {
	case path.IsAbs(program):
		return []string{fmt.Sprintf("  - access: %s\n    can: execute\n", literal(program))}
	case !strings.Contains(program, "/"):
		return []string{fmt.Sprintf("  - command: %s\n", literal(program))}
	}
	return nil
}

func budgetCheck(img *image.Image) string {
	// A tenth of headroom lets routine updates through.
	megabytes := func(n int64) int64 { return n*11/10/1_000_000 + 1 }

	sizes := img.Sizes()
	return fmt.Sprintf("  - budget: {download: %dMB, hidden: %dMB}\n", megabytes(sizes.Download), megabytes(sizes.Hidden))
}
