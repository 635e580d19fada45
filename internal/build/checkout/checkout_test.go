package checkout_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build/checkout"
	"github.com/layerproof/layerproof/report"
)

func shell(t *testing.T, dir, script string) string {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	return strings.TrimSpace(string(out))
}

// repository has a project in the folder app. It gives its own folder, and its commit.
func repository(t *testing.T) (dir, commit string) {
	dir = t.TempDir()
	return dir, shell(t, dir, `git init -q && git remote add origin git@git.example:team/shop.git
		mkdir app && echo FROM scratch > app/Dockerfile && echo ignored > .gitignore && touch README && git add .
		git -c user.name=test -c user.email=test@example.invalid commit -qm one && git rev-parse HEAD`)
}

func TestATreeIsDirtyIfABuildCouldSeeAnythingButTheCommit(t *testing.T) {
	tests := map[string]struct {
		change, out string
		dirty       bool
	}{
		"nothing":                        {"", "", false},
		"an edit":                        {"echo USER 1 >> app/Dockerfile", "app/out", true},
		"a deletion outside the project": {"git rm -q README", "app/out", true},
		"a new file":                     {"touch app/outline", "app/out", true},
		"an ignored file":                {"touch app/ignored", "app/out", false},
		"our own output":                 {"mkdir -p 'app/a b/out' && touch 'app/a b/out/report.json'", "app/a b/out", false},
		"output into the project itself": {"touch app/new", "app", true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			dir, commit := repository(t)
			shell(t, dir, test.change)
			out := ""
			if test.out != "" {
				out = filepath.Join(dir, test.out)
			}

			got, err := checkout.Read(t.Context(), filepath.Join(dir, "app"), out)
			require.NoError(t, err)
			assert.Equal(t, report.Checkout{Repository: "https://git.example/team/shop", Commit: commit, Dirty: &test.dirty}, got)
		})
	}
}

func TestAProjectThatIsNotInTheCommitHasNone(t *testing.T) {
	dir, _ := repository(t)
	shell(t, dir, "mkdir ignored")

	_, err := checkout.Read(t.Context(), filepath.Join(dir, "ignored"), "")
	require.ErrorContains(t, err, "git rev-parse")
}

func TestARemotesAddressHasNoCredentialsAndNoPath(t *testing.T) {
	for remote, want := range map[string]string{
		"https://me:password@git.example/team/shop.git\n": "https://git.example/team/shop",
		"https://git.example:8443/team/shop/?token=x":     "https://git.example:8443/team/shop",
		"ssh://git@git.example:2222/team/shop.git":        "https://git.example/team/shop",
		"git@git.example:team/shop.git":                   "https://git.example/team/shop",
		"/home/me/shop":                                   "",
		"file:///home/me/shop":                            "",
		"":                                                "",
	} {
		assert.Equal(t, want, checkout.PublicAddress(remote), remote)
	}
}
