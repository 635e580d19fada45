package e2e_test

import (
	"crypto/rand"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

var registryTools = flag.String("tools", "", "the folder with cosign, which `make test-registries` fills")

// withCosign puts cosign on the project's PATH, and gives the path of a new key pair, less its ending .key or .pub.
// Use it with --no-transparency-log, so that cosign contacts none of Sigstore's services.
func (p *project) withCosign() string {
	if *registryTools == "" {
		p.t.Skip("this needs cosign; run `make test-registries`")
	}

	p.env = append(p.env, "PATH="+*registryTools+string(os.PathListSeparator)+os.Getenv("PATH"), "COSIGN_PASSWORD="+rand.Text())
	key := filepath.Join(p.t.TempDir(), "cosign")
	p.must(filepath.Join(*registryTools, "cosign"), "generate-key-pair", "--output-key-prefix="+key)
	return key
}

const commitAll = "git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm next && git rev-parse HEAD"

func TestAReleaseNamesItsSourceAndIsPromotedUnchanged(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "") // Dagger is told of the checkout, and does not ask git
	p, s := withRegistry(t, false, publishedProject)
	p.edit("child.yaml", "{base: base}", "{annotations: {team: shop, org.opencontainers.image.source: https://git.example/team/shop}}")

	flags := []string{"--source-annotations", "--annotation=child:manifest:team=shop", "--platform=amd64,arm64"}
	assert.Contains(t, p.run(2, flags...).printed, "--source-annotations needs a commit")
	assert.Contains(t, p.run(2, "--annotation="+ocispec.AnnotationBaseImageName+"=other").printed, "Layerproof sets that one")

	password := rand.Text()
	commit := strings.TrimSpace(p.must("sh", "-ec", "git init -q && git remote add origin https://me:"+password+"@git.example/team/shop.git && "+commitAll))
	p.env = append(p.env, "GITHUB_SERVER_URL=https://git.example", "GITHUB_REPOSITORY=team/shop", "GITHUB_RUN_ID=7", "GITHUB_RUN_ATTEMPT=1", "GITHUB_WORKFLOW_REF=release.yml")

	staged := decode[report.Run](t, p.exits(0, p.do("publish", append(flags, "--no-tags", "--format=json")...)).stdout)
	assert.Empty(t, append(s.seen("/manifests/1"), s.seen("PUT /v2/child/manifests/latest")...))
	assert.Equal(t, &report.Checkout{
		Repository: "https://git.example/team/shop", Commit: commit, Dirty: new(false),
		Workflow: "release.yml", Run: "https://git.example/team/shop/actions/runs/7/attempts/1",
	}, staged.Images[0].Checkout)

	child := staged.Published[1]
	release := s.address + "/release:1.4"
	printed := p.exits(0, p.exec("layerproof", "promote", child.Ref+"@"+child.Digest, "--tag", release, release+"-slim", "--contract=child.yaml")).stdout
	assert.Contains(t, printed, "published "+release+"-slim@"+child.Digest)

	index, err := crane.Manifest(release)
	require.NoError(t, err)
	assert.Equal(t,
		map[string]string{"team": "shop", ocispec.AnnotationSource: "https://git.example/team/shop", ocispec.AnnotationRevision: commit},
		decode[ocispec.Index](t, string(index)).Annotations)
	statement := attached(t, release)["application/vnd.in-toto+json"]
	for _, fact := range []string{commit, `"dirty": false`, "/actions/runs/7", strings.TrimPrefix(staged.Images[0].Digest, "sha256:")} {
		assert.Contains(t, statement, fact)
	}
	assert.NotContains(t, statement, password)

	// A later commit reuses the base, which goes on naming its own.
	p.exits(0, p.do("publish", flags...))
	p.put("unused", "edited")
	later := strings.TrimSpace(p.must("sh", "-ec", commitAll))
	p.put("untracked", "")
	r := p.run(0, flags[:2]...)
	assert.True(t, r.image("base").Reuse.Pulled, r.image("base").Reuse.Reason)
	assert.Equal(t, commit, r.image("base").Checkout.Commit)
	assert.Equal(t, later+"-dirty", openImage(t, p.archive("child")).OCI().Manifest.Annotations[ocispec.AnnotationRevision])
}

func TestTheFolderOfAFailedPushCanBePublished(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "") // a Dagger function that fails gives no folder
	p, s := withRegistry(t, false, publishedProject)
	s.intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/child/manifests/sha256-") && r.Method == http.MethodPut {
			w.WriteHeader(http.StatusUnsupportedMediaType)
			return
		}
		next.ServeHTTP(w, r)
	})

	assert.Contains(t, p.exits(2, p.do("publish")).all(), "give --no-attachments")
	built := decode[report.Run](t, read(t, p.out, "report.json"))
	assert.False(t, built.Passed)

	p.exits(0, p.do("publish", "--from="+p.out, "--no-attachments"))
	digest, err := crane.Digest(s.address + "/child:1")
	require.NoError(t, err)
	assert.Equal(t, built.Images[1].Digest, digest)

	p.edit("child.yaml", "/unused", "/missing")
	p.exits(1, p.do("publish"))
	assert.Contains(t, p.exits(2, p.do("publish", "--from="+p.out)).all(), "its run did not pass")
}

func TestABaseComesFromAMirrorAndKeepsItsName(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "")
	p, origin := withRegistry(t, true, "-- Dockerfile --\nFROM REGISTRY/base:1\nCOPY Dockerfile /\n")
	mirror := newServer(true)
	t.Cleanup(mirror.Close)
	digests := pushIndex(t, mirror.address+"/proxy/base:1", "mirrored")
	p.put("buildkitd.toml", "[registry.'"+origin.address+"']\nmirrors = ['"+mirror.address+"/proxy']\n")

	p.exits(0, p.pin("--buildkitd-config=buildkitd.toml"))
	lock := read(t, p.path("layerproof.lock"))
	assert.Contains(t, lock, origin.address+"/base:1")
	assert.NotContains(t, lock, mirror.address)

	base := p.run(0, "--locked", "--buildkitd-config=buildkitd.toml").Images[0].Bases[0]
	assert.Equal(t, []string{origin.address + "/base:1", digests[native]}, []string{base.Ref, base.Digest})
	assert.Empty(t, origin.seen(""))
}

func TestReuseCanRequireASignature(t *testing.T) {
	t.Parallel()
	commandLineProject(t, "") // the module has no cosign
	p, _ := withRegistry(t, false, publishedProject)
	key := p.withCosign()
	verify := []string{"--verify-key=" + key + ".pub", "--no-transparency-log"}
	sign := []string{"--sign-key=" + key + ".key", "--no-transparency-log"}

	p.exits(0, p.do("publish"))
	unsigned := p.run(0, verify...)
	assert.False(t, unsigned.image("base").Reuse.Pulled)
	assert.Contains(t, unsigned.printed, "it lacks the required signature")

	assert.Contains(t, p.exits(0, p.do("publish", sign...)).all(), "base was pulled with no signature required")
	reuse := p.run(0, verify...).image("base").Reuse
	assert.True(t, reuse.Pulled && reuse.Verified, reuse.Reason)
}
