package secrets_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/build/secrets"
	"github.com/layerproof/layerproof/internal/image/blobcache"
	"github.com/layerproof/layerproof/internal/plan"
)

const (
	oneStage  = "FROM scratch\nRUN --mount=type=secret,id=token fetch\n"
	twoStages = oneStage + "FROM scratch\nCOPY --from=0 /out /out\n"
)

type ending int

const (
	clean ending = iota
	leaked
	failed
)

// build is one run, and whether the secret's step must run in it, given the runs before.
type build struct {
	image, dockerfile, value string
	rebuild, caBundle        bool
	ends                     ending
	runs                     bool
}

func TestWhenASecretsStepRunsAgain(t *testing.T) {
	for name, builds := range map[string][]build{
		"not for a new value":         {{value: "a", runs: true}, {value: "b"}, {value: "c"}},
		"after a leak":                {{value: "a", ends: leaked, runs: true}, {value: "a", ends: leaked, runs: true}, {value: "b", runs: true}, {value: "c"}},
		"after a leak, by any name":   {{value: "a", ends: leaked, runs: true}, {image: "renamed", value: "b", runs: true}},
		"if it was never searched":    {{value: "a", ends: failed, runs: true}, {value: "b", runs: true}},
		"not while it can still be":   {{value: "a", ends: failed, runs: true}, {value: "a", ends: failed}, {value: "a"}, {value: "b"}},
		"if the secret is taken away": {{value: "a", ends: failed, runs: true}, {runs: true}},
		"once for a rebuild":          {{value: "a", runs: true}, {value: "a", rebuild: true, runs: true}, {value: "b"}},
		"not for an edit on top":      {{value: "a", runs: true}, {dockerfile: oneStage + "RUN more\n", value: "b"}},
		"if more is copied from it": {
			{dockerfile: twoStages, value: "a", runs: true},
			{dockerfile: twoStages, value: "b"},
			{dockerfile: twoStages + "COPY --from=0 /root /root\n", value: "b", runs: true},
		},
		"not because another image has the step": {
			{image: "one", value: "a", runs: true}, {image: "two", value: "b", runs: true},
			{image: "one", value: "c"}, {image: "two", value: "d"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cache := openStore(t)
			seen := map[string]bool{}

			for i, b := range builds {
				salt := b.carryOut(t, secrets.NewLedger(cache))
				assert.Equal(t, b.runs, !seen[salt], "build %d", i+1)
				seen[salt] = true
			}
		})
	}
}

func TestAStepStartsWithTheCacheKeyThatItHasOnOtherMachines(t *testing.T) {
	assert.Empty(t, build{value: "a"}.carryOut(t, secrets.NewLedger(openStore(t))))
}

func TestImagesThatShareAStepRebuildItOnce(t *testing.T) {
	ledger := secrets.NewLedger(openStore(t))

	salt := build{image: "one", value: "a", rebuild: true}.carryOut(t, ledger)
	assert.NotEmpty(t, salt)
	assert.Equal(t, salt, build{image: "two", value: "a", rebuild: true}.carryOut(t, ledger))
}

func TestACABundleDoesNotChangeAStepsSalt(t *testing.T) {
	cache := openStore(t)

	salt := build{value: "a", rebuild: true}.carryOut(t, secrets.NewLedger(cache))
	assert.NotEmpty(t, salt)
	assert.Equal(t, salt, build{value: "a", caBundle: true}.carryOut(t, secrets.NewLedger(cache)))
}

func openStore(t *testing.T) *blobcache.Store {
	cache, err := blobcache.Open(t.TempDir(), blobcache.DefaultLimit)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cache.Close()) })
	return cache
}

// carryOut takes the build through the ledger, and gives the salt that its step got.
func (b build) carryOut(t *testing.T, ledger *secrets.Ledger) string {
	if b.dockerfile == "" {
		b.dockerfile = oneStage
	}
	p := planOf(t, b.dockerfile)
	if b.caBundle {
		p.Trust("/dev/layerproof", []byte("certificates"))
	}

	entry, err := ledger.Begin(secrets.Build{
		Name: b.image, Flow: secrets.Trace(p), Values: map[string][]byte{"token": []byte(b.value)}, MountRoot: "/dev/layerproof", Rebuild: b.rebuild,
	})
	require.NoError(t, err)

	switch b.ends {
	case clean:
		require.NoError(t, entry.Clean())
	case leaked:
		require.NoError(t, entry.Leaked([]secrets.Leak{{Node: p.Root, ID: "token"}}))
	case failed:
	}
	return mountedSalt(p.Runs()[0])
}

func mountedSalt(run *plan.Node) string {
	for _, m := range run.Op.GetExec().Mounts {
		if strings.Contains(m.Dest, "/rerun") {
			return string(run.Input(m.Input).Op.GetFile().Actions[0].GetMkfile().Data)
		}
	}
	return ""
}
