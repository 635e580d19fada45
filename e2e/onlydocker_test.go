package e2e_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/testing/dockertest"
	"github.com/layerproof/layerproof/report"
)

// dockerUser is somebody who is not root, and who has a Docker of their own and no other engine.
type dockerUser struct {
	*project
	docker *dockertest.Daemon
}

func newDockerUser(t *testing.T, files string) dockerUser {
	p := commandLineProject(t, files)
	docker := dockertest.StartWith(t, dockerOptions())
	require.NoError(t, importBuildKit(t.Context(), docker))

	home := filepath.Dir(p.dir)
	p.must("sh", "-ec", `cp "$(command -v layerproof)" .. && chmod a+rx ../.. && chown -R 65534:65534 ..`)
	p.env = []string{
		"BUILDKIT_HOST=", "LAYERPROOF_CACHE=", "XDG_CACHE_HOME=", "DOCKER_CONFIG=", "HOME=" + home, "DOCKER_HOST=" + docker.Host(),
		"LAYERPROOF_BUILDKIT_IMAGE=" + buildKitImage, "LAYERPROOF_BUILDKIT_NETWORK=",
	}
	return dockerUser{project: p, docker: docker}
}

// try runs a command of Layerproof's as that user.
func (u dockerUser) try(line string) outcome {
	u.t.Helper()
	user := []string{"--reuid=65534", "--regid=" + dockertest.Group, "--clear-groups", "../layerproof"}
	return u.exec("setpriv", append(user, strings.Fields(u.words.Replace(line))...)...)
}

func (u dockerUser) layerproof(exit int, line string) outcome {
	u.t.Helper()
	return u.exits(exit, u.try(line))
}

func (u dockerUser) report(exit int, line string) *report.Run {
	u.t.Helper()
	return decode[report.Run](u.t, u.layerproof(exit, line+" --format=json").stdout)
}

// with gives the user with more environment variables.
func (u dockerUser) with(variables ...string) dockerUser {
	p := *u.project
	p.env = slices.Concat(p.env, variables)
	return dockerUser{project: &p, docker: u.docker}
}

// step runs a part of a test. The parts share the daemon, and come one after another.
func (u dockerUser) step(name string, test func(*testing.T, dockerUser)) {
	u.t.Run(name, func(t *testing.T) {
		inner := u.with()
		inner.t = t
		test(t, inner)
	})
}

func (u dockerUser) containers() []string {
	return strings.Fields(u.docker.Must(u.t, "ps", "--all", "--format={{.Names}}"))
}

func (u dockerUser) output(image string, command ...string) string {
	return u.docker.Must(u.t, append([]string{"run", "--rm", "--pull=never", "--network=none", image}, command...)...)
}

const passingAndFailing = `
-- layerproof.yaml --
version: 1
images:
  good: {dockerfile: Dockerfile, contract: good.yaml, publish: [localhost/good:1]}
  bad: {dockerfile: Dockerfile, contract: bad.yaml, publish: [localhost/bad:1]}
-- Dockerfile --
FROM BUSYBOX
ARG NOTE=first
RUN echo $NOTE > /note
-- good.yaml --
version: 1
checks:
  - run: [sh, -c, 'echo $$']
    stdout: {equals: "1"}
-- bad.yaml --
version: 1
checks: [{absent: [/note]}]
`

// This is the sample that CI runs.
func TestAUserWhoHasOnlyDocker(t *testing.T) {
	t.Parallel()
	u := newDockerUser(t, passingAndFailing)

	u.step("run needs no flag, and two may start at once", func(t *testing.T, u dockerUser) {
		var runs [2]outcome
		var running sync.WaitGroup
		for i := range runs {
			running.Go(func() { runs[i] = u.try(fmt.Sprint("run good -o ../out", i)) })
		}
		running.Wait()

		containers := u.containers()
		require.Len(t, containers, 1, runs)
		for _, o := range runs {
			assert.Contains(t, u.exits(0, o).stderr, "engine: BuildKit in the container "+containers[0]+" on Docker ")
			assert.NotContains(t, o.stdout, "the helper was process 1")
		}
	})

	u.step("load takes what passed, and sends what Docker lacks", func(t *testing.T, u dockerUser) {
		first := u.report(1, "run --load")
		require.Len(t, first.Loaded, 1)
		assert.Equal(t, report.Cached, first.Images[0].Steps[1].Status, "the container keeps its cache")
		assert.Equal(t, first.Images[0].Size.Download, first.Loaded[0].Sent)
		assert.Equal(t, "first", u.output("localhost/good:1", "cat", "/note"))
		assert.Empty(t, u.docker.Must(t, "images", "--quiet", "localhost/bad"))

		second := u.report(0, "run good --load --build-arg NOTE=second --tag localhost/good:2")
		assert.Equal(t, []string{"localhost/good:1", "localhost/good:2"}, second.Loaded[0].Tags)
		assert.Equal(t, second.Images[0].Layers[1].Download, second.Loaded[0].Sent)
		assert.Equal(t, second.Loaded[0].ID, u.docker.Must(t, "inspect", "--format={{.Id}}", "localhost/good:2"))
		assert.Equal(t, "second", u.output("localhost/good:1", "cat", "/note"))
	})

	u.step("an image in Docker is an IMAGE", func(t *testing.T, u dockerUser) {
		checked := u.report(1, "check docker-daemon:localhost/good:1 -c bad.yaml")
		assert.Equal(t, report.FromDocker, checked.Images[0].From)
		u.layerproof(0, "diff docker-daemon:localhost/good:1 out/images/good.tar --layers")
		assert.Contains(t, u.layerproof(2, "size docker-daemon:localhost/good").stderr, "there is no such image in Docker")
	})

	u.step("a bare name means a registry", func(t *testing.T, u dockerUser) {
		u.docker.Must(t, "tag", "localhost/good:1", u.words.Replace("BUSYBOX"))
		checked := u.report(0, "check BUSYBOX -c bad.yaml").Images[0]
		assert.Equal(t, report.FromRegistry, checked.From)
		require.NotEmpty(t, checked.Warnings)
		assert.Contains(t, checked.Warnings[0].Message, u.words.Replace("write docker-daemon:BUSYBOX"))

		u.docker.Must(t, "tag", "localhost/good:1", u.words.Replace("WORLD/unpushed:dev"))
		assert.Contains(t, u.layerproof(2, "size WORLD/unpushed:dev").stderr, u.words.Replace("write docker-daemon:WORLD/unpushed:dev"))
		assert.NotContains(t, u.layerproof(2, "size WORLD/nowhere:dev").stderr, "docker-daemon:")
	})

	u.step("doctor", func(t *testing.T, u dockerUser) {
		found := decode[report.Doctor](t, u.layerproof(0, "doctor --format=json").stdout)
		assert.Contains(t, fmt.Sprint(found.Facts), "`run` uses BuildKit in the container "+u.containers()[0])

		// Somebody outside Docker's group.
		outsider := u.exits(1, u.exec("setpriv", "--reuid=65534", "--regid=65533", "--clear-groups", "../layerproof", "doctor", "--format=json"))
		assert.Contains(t, outsider.stdout, "usermod -aG docker")
	})
}

func skipInCI(t *testing.T) {
	if testing.Short() {
		t.Skip("`make test-docker` runs this")
	}
}

// serveToDocker gives a registry two addresses: one for the daemon, and one for the tests.
func serveToDocker(t *testing.T, docker *dockertest.Daemon) (forDocker, forTests string) {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)

	listener := docker.Listen(t)
	go http.Serve(listener, handler) //nolint:errcheck // it ends when the test closes the listener
	return listener.Addr().String(), server.Listener.Addr().String()
}

func TestTheEngineInDocker(t *testing.T) {
	skipInCI(t)
	t.Parallel()
	u := newDockerUser(t, passingAndFailing)

	u.step("plan starts nothing", func(t *testing.T, u dockerUser) {
		u.layerproof(0, "plan")
		assert.Empty(t, u.containers())
	})

	u.step("the order of choice, and the flag", func(t *testing.T, u dockerUser) {
		root := u.with("LAYERPROOF_CACHE=" + t.TempDir())
		engine := func(u dockerUser, flags ...string) string {
			return u.exits(0, u.exec("layerproof", append([]string{"run", "good", "--out="}, flags...)...)).stderr
		}

		remote := root.with("BUILDKIT_HOST=" + os.Getenv("BUILDKIT_HOST"))
		assert.Contains(t, engine(remote), "engine: BuildKit at unix://")
		assert.Contains(t, engine(root), "engine: a private buildkitd")
		assert.Empty(t, u.containers())

		assert.Contains(t, engine(remote, "--engine=private"), "engine: a private buildkitd")
		assert.Contains(t, engine(remote, "--engine=docker-container"), "engine: BuildKit in the container")
		assert.Contains(t, u.layerproof(2, "run --engine=private").stderr, "needs root")

		// As in a CI job's container, which is given Docker's socket.
		confined := root.exits(0, root.exec("setpriv", "--bounding-set=-sys_admin", "layerproof", "run", "good", "--out="))
		assert.Contains(t, confined.stderr, "engine: BuildKit in the container")
	})

	u.step("a context names the daemon", func(t *testing.T, u dockerUser) {
		config := filepath.Join(filepath.Dir(u.dir), "contexts")
		u.docker.Must(t, "--config", config, "context", "create", "mine", "--docker", "host="+u.docker.Host())
		u.docker.Must(t, "--config", config, "context", "create", "dead", "--docker", "host="+dockertest.NoHost)
		require.NoError(t, os.WriteFile(filepath.Join(config, "config.json"), []byte(`{"currentContext": "mine"}`), 0o644))
		u.must("chmod", "-R", "a+rX", config)

		u = u.with("DOCKER_HOST=", "DOCKER_CONFIG="+config)
		assert.Contains(t, u.layerproof(0, "run good").stderr, u.docker.Host())
		assert.Contains(t, u.with("DOCKER_CONTEXT=dead").layerproof(2, "run good").stderr, dockertest.NoHost)
		assert.Contains(t, u.with("DOCKER_CONTEXT=misspelt").layerproof(2, "run good").stderr, "docker context ls")
	})

	u.step("a container that was stopped or removed keeps its cache", func(t *testing.T, u dockerUser) {
		u.layerproof(0, "run good")
		for _, command := range [][]string{{"kill"}, {"rm", "--force"}} {
			u.docker.Must(t, append(command, u.containers()...)...)
			assert.Equal(t, report.Cached, u.report(0, "run good").Images[0].Steps[1].Status, command)
		}
	})

	u.step("a long log is whole", func(t *testing.T, u dockerUser) {
		u.put("loud/Dockerfile", u.words.Replace("FROM BUSYBOX\nRUN seq 500000\n"))
		u.layerproof(0, "run -f loud")
		assert.Len(t, regexp.MustCompile(`(?m)^\d+$`).FindAllString(read(t, u.path("out/logs/app.log")), -1), 500000)
	})

	u.step("the daemons that we start get the config", func(t *testing.T, u dockerUser) {
		u.put("buildkitd.toml", fmt.Sprintf("[worker.oci]\nplatforms = ['linux/%s', 'linux/s390x']\n", native))
		const configured = "doctor --buildkitd-config=buildkitd.toml"

		assert.Contains(t, u.layerproof(0, configured).stdout, "runs programs for "+native+", s390x")
		root := u.with("LAYERPROOF_CACHE=" + t.TempDir())
		assert.Contains(t, root.must("layerproof", strings.Fields(configured+" --engine=private")...), "runs programs for "+native+", s390x")

		u.put("buildkitd.toml", "[worker.oci]\nenabled = false\n")
		assert.Regexp(t, "BuildKit did not start in Docker: .*worker", u.layerproof(1, configured).stdout)
	})

	u.step("the host's network, and a layer cache in a folder", func(t *testing.T, u dockerUser) {
		u.put("fetches/Dockerfile", u.words.Replace("FROM scratch\nADD --keep-git-dir http://WORLD/git/repo.git#main /repo\n"))
		u.layerproof(2, "run -f fetches")
		u.layerproof(0, "run -f fetches --buildkit-network=host --cache-to type=local,dest=layers")
		assert.FileExists(t, u.path("layers/index.json"))
	})

	u.step("the built-in builder", func(t *testing.T, u dockerUser) {
		if !hasContainerdStore() {
			assert.Contains(t, u.layerproof(2, "run good --engine=docker-builtin").stderr, "classic image store")
			return
		}

		assert.Contains(t, u.layerproof(0, "run good").stderr, "whose built-in builder is older than")
		u.put("plain/Dockerfile", strings.Replace(read(t, u.path("Dockerfile")), "RUN", "RUN --network=none", 1)) // this Docker has no bridge
		forced := u.layerproof(0, "run -f plain --engine=docker-builtin -o builtin")
		assert.Contains(t, forced.stderr, "engine: the built-in builder of Docker")
		assert.Contains(t, forced.stderr, "warning: Docker's built-in builder is older than")
		u.layerproof(0, "diff out/images/good.tar builtin/images/app.tar")
	})

	u.step("the image is pulled", func(t *testing.T, u dockerUser) {
		address, _ := serveToDocker(t, u.docker)
		mirrored := address + "/buildkit:1"
		assert.Contains(t, u.layerproof(2, "run good --buildkit-image="+mirrored).stderr, "--buildkit-image")

		u.docker.Must(t, "tag", buildKitImage, mirrored)
		u.docker.Must(t, "push", mirrored)
		u.docker.Must(t, "rmi", mirrored)
		assert.Contains(t, u.layerproof(0, "run good --buildkit-image="+mirrored).stderr, "pulling "+mirrored)
	})

	u.step("cache clear removes the containers and their volumes", func(t *testing.T, u dockerUser) {
		u.docker.Must(t, "create", "--name=theirs", "--volume=theirs:/data", "--pull=never", buildKitImage)
		u.layerproof(0, "cache clear")
		assert.Equal(t, []string{"theirs"}, u.containers())
		assert.Equal(t, "theirs", u.docker.Must(t, "volume", "ls", "--quiet"))
	})
}

func TestImagesInDocker(t *testing.T) {
	skipInCI(t)
	t.Parallel()
	u := newDockerUser(t, passingAndFailing)
	forDocker, forTests := serveToDocker(t, u.docker)

	u.step("one that docker build made, in every command", func(t *testing.T, u dockerUser) {
		u.layerproof(0, "run good --load")
		u.put("theirs/Dockerfile", "FROM localhost/good:1\nRUN head -c 5000 /dev/urandom > /key\nRUN rm /key\n")
		u.docker.Must(t, "build", "--network=none", "--tag=localhost/theirs", u.path("theirs"))
		const theirs = "docker-daemon:localhost/theirs"

		size := decode[report.Size](t, u.layerproof(0, "size --format=json "+theirs).stdout)
		assert.Equal(t, report.FromDocker, size.From)
		assert.EqualValues(t, 5000, size.Hidden)

		assert.Contains(t, u.layerproof(0, "check -c good.yaml "+theirs).stdout, "read from Docker")
		assert.Contains(t, u.layerproof(0, "prune -o pruned --base docker-daemon:localhost/good:1 "+theirs).stdout, "read from Docker")
		u.layerproof(0, "diff pruned/images/pruned.tar "+theirs)

		built := u.report(0, "run good --replace BUSYBOX="+theirs).Images[0]
		assert.Equal(t, theirs, built.Bases[0].ReplacedBy)
		assert.Len(t, built.Layers, len(size.Layers)+1)
	})

	u.step("what was loaded in part is whole", func(t *testing.T, u dockerUser) {
		for _, compression := range []string{"gzip", "zstd"} {
			note := rand.Text()
			run := u.report(0, "run good --load --compression="+compression+" --build-arg NOTE="+note+" --tag "+forDocker+"/whole:"+compression)
			assert.Less(t, run.Loaded[0].Sent, run.Images[0].Layers[0].Download)
			assert.Equal(t, note, u.output("localhost/good:1", "cat", "/note"))

			u.docker.Must(t, "push", forDocker+"/whole:"+compression)
			u.layerproof(0, "diff out/images/good.tar "+forTests+"/whole:"+compression)
		}
	})

	u.step("layers that were removed are sent again", func(t *testing.T, u dockerUser) {
		u.put("alone/Dockerfile", "FROM scratch\nCOPY Dockerfile /\n")
		first := u.report(0, "run -f alone --load --tag localhost/alone:1").Loaded[0]
		assert.Zero(t, u.report(0, "run -f alone --load --tag localhost/alone:1").Loaded[0].Sent)

		u.docker.Must(t, "rmi", "localhost/alone:1")
		assert.Equal(t, first, u.report(0, "run -f alone --load --tag localhost/alone:1").Loaded[0])
	})

	u.step("several platforms", func(t *testing.T, u dockerUser) {
		loaded := u.report(0, "run -f alone --load --tag localhost/both:1 --platform "+foreign+","+native).Loaded[0]
		other := u.try("size docker-daemon:localhost/both:1 --platform " + foreign)

		if hasContainerdStore() {
			assert.Len(t, loaded.Platforms, 2)
			assert.Contains(t, u.exits(0, other).stdout, "linux/"+foreign)
		} else {
			assert.Equal(t, []string{"linux/" + native}, loaded.Platforms)
			assert.Contains(t, u.exits(2, other).stderr, "it has no image for linux/"+foreign)
		}
	})

	u.step("the registry's own image is no cause for a warning", func(t *testing.T, u dockerUser) {
		require.NoError(t, crane.Copy(u.words.Replace("BUSYBOX"), forTests+"/busybox:1"))
		u.docker.Must(t, "pull", forDocker+"/busybox:1")
		u.docker.Must(t, "tag", forDocker+"/busybox:1", u.words.Replace("BUSYBOX"))
		assert.NotContains(t, u.layerproof(0, "run good").all(), "another image")

		u.docker.Must(t, "tag", "localhost/good:1", u.words.Replace("BUSYBOX"))
		assert.Equal(t, 1, strings.Count(u.layerproof(1, "run").all(), "another image"))
	})

	u.step("without Docker, load fails before the build", func(t *testing.T, u dockerUser) {
		run := u.with("DOCKER_HOST="+dockertest.NoHost).report(2, "run --load")
		assert.Empty(t, run.Images)
		assert.Contains(t, run.Errors[0].Message, "--load: Docker cannot be used")
	})
}
