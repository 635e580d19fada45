package images_test

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

const (
	bundleFiles = "bundle files are regular and read-only"
	noCache     = "no layer holds a cache"
	dockerStop  = "docker stop ends an agent that handles no signal"
	cleared     = "stale state is cleared, and a decoy does not pass for a gateway"
	asSandbox   = "started as sandbox, the gateway recovers from stale state and from a kill"
	asRoot      = "started as root, the gateway recovers from stale state and from a kill"
)

// A mutation breaks an image in one way.
type mutation struct {
	name, image string
	// instructions are added to the image.
	instructions string
	// from is replaced by to in a module of the startup bundle.
	module, from, to string
	// caught has the checks that must fail, each with what its findings must mention.
	caught map[string]string
}

var mutations = []mutation{{
	name: "the doctor's cache deleted a layer late", image: "base",
	instructions: "RUN mkdir -p .cache/doctor && head -c 2M /dev/zero > .cache/doctor/blob\nRUN rm -rf .cache",
	caught:       map[string]string{noCache: "/sandbox/.cache", "under 1 MB is hidden": "child.Dockerfile:3"},
}, {
	name: "a dangling cache symlink", image: "base",
	instructions: "RUN ln -s /nowhere /sandbox/.npm",
	caught:       map[string]string{noCache: "/sandbox/.npm"},
}, {
	name: "a compiler left in", image: "base",
	instructions: "RUN apt-get update && apt-get install -y --no-install-recommends tcc",
	caught:       map[string]string{"no compiler is on PATH": "/usr/bin/tcc", "no compiler package is installed": "tcc"},
}, {
	name: "a download that grew by 5%", image: "base",
	instructions: "RUN head -c 5M /dev/urandom > /opt/ballast",
	caught:       map[string]string{"the download is within budget": "download of at most"},
}, {
	name: "a 0664 bundle file", image: "base",
	instructions: "RUN chmod 0664 /usr/local/lib/sandbox/settings.py",
	caught:       map[string]string{bundleFiles: "0664", "only root can change the programs": "settings.py"},
}, {
	name: "a bundle file that is a symlink", image: "base",
	instructions: "RUN mv /usr/local/lib/sandbox/settings.py /opt && ln -s /opt/settings.py /usr/local/lib/sandbox",
	caught:       map[string]string{bundleFiles: "symlink"},
}, {
	name: "a symlinked runtime folder", image: "base",
	instructions: "RUN mv /run/sandbox /run/elsewhere && ln -s elsewhere /run/sandbox",
	caught:       map[string]string{"the runtime folder is a real directory": "symlink"},
}, {
	name: "startup arguments joined with spaces", image: "base",
	module: "entrypoint.py", from: "    return command\n", to: "    return command[:3] + ' '.join(command[3:]).split()\n",
	caught: map[string]string{"startup arguments arrive byte for byte": "<a><b>"},
}, {
	name: "root kept", image: "base",
	module: "entrypoint.py", from: "    drop_privileges(account)\n", to: "",
	caught: map[string]string{"root is dropped for good": "root", dockerStop: "to run as sandbox:sandbox"},
}, {
	name: "the agent as process 1", image: "base",
	module: "entrypoint.py", from: "        return supervise(command, forwarders)\n", to: "        os.execvp(command[0], command)\n",
	caught: map[string]string{dockerStop: "named sandbox-entrypoint"},
}, {
	name: "a root-owned file deep in the state folder", image: "state",
	instructions: "RUN install -d -o sandbox -g sandbox -m 2770 .openclaw/agents/main && install -m 0660 /dev/null .openclaw/agents/main/session",
	caught:       map[string]string{"all of the state is the sandbox's, and closed to others": "agents/main/session"},
}, {
	name: "an extra state folder", image: "state",
	instructions: "RUN install -d -o sandbox -g sandbox -m 2770 .openclaw/extra",
	caught:       map[string]string{"the state has exactly the listed folders": "/sandbox/.openclaw/extra"},
}, {
	name: "a link into the legacy tree", image: "state",
	instructions: "RUN mkdir .openclaw-data && ln -s /sandbox/.openclaw-data .openclaw/workspace/old",
	caught: map[string]string{
		"no link leads out of the state":               "workspace/old",
		"neither the legacy tree nor a marker is left": "/sandbox/.openclaw-data",
	},
}, {
	name: "plugin-runtime-deps closed to the sandbox user", image: "state",
	instructions: "RUN chown root:root .openclaw/plugin-runtime-deps",
	caught:       map[string]string{"the sandbox user can write to plugin-runtime-deps": "Permission denied"},
}, {
	name: "a token generated at build time", image: "base",
	instructions: "COPY openclaw/agent.json /usr/local/lib/sandbox/\nRUN install -d -o sandbox .openclaw && sandbox-entrypoint true",
	caught:       map[string]string{"no token is made at build time": "gateway.token", "no layer holds a secret": "gateway.token"},
}, {
	name: "stale-lock clean-up removed", image: "hermes",
	module: "entrypoint.py", from: "        recovery.remove_stale_files(agent.gateway)\n", to: "",
	caught: map[string]string{asSandbox: "test ! -e runtime/gateway.pid", asRoot: "test ! -e runtime/gateway.pid"},
}, {
	name: "orphaned forwarders left running", image: "hermes",
	module: "recovery.py", from: "int(listener[1]) in ports", to: "False",
	caught: map[string]string{cleared: "/tmp/orphan.pid"},
}, {
	name: "every forwarder ended", image: "hermes",
	module: "recovery.py", from: "int(listener[1]) in ports", to: "True",
	caught: map[string]string{cleared: "/tmp/bystander.pid"},
}, {
	name: "a gateway recognised by a substring", image: "hermes",
	module: "recovery.py", from: "is_gateway(process, gateway, process.pid in holders)", to: `"hermes gateway run" in " ".join(process.argv)`,
	caught: map[string]string{cleared: "test ! -e runtime/gateway.pid"},
}, {
	name: "a live gateway's lock removed", image: "hermes",
	module: "entrypoint.py", from: "        if live:\n", to: "        if live:\n            recovery.remove_stale_files(agent.gateway)\n",
	caught: map[string]string{"a live gateway is left alone": "cannot access 'gateway.lock'"},
}, {
	name: "the dashboard's assets slimmed away", image: "hermes",
	instructions: "RUN rm /opt/hermes/lib/python3*/site-packages/hermes_cli/web_dist/assets/*.js",
	caught:       map[string]string{"the dashboard serves its assets": "404"},
}}

func TestEachBreakIsCaught(t *testing.T) {
	for _, m := range mutations {
		t.Run(m.name, func(t *testing.T) {
			sound, dir := built(t, m.image), checkout(t)
			if m.module != "" {
				source := path.Join("base/bundle", m.module)
				edit(t, dir, source, m.from, m.to)
				m.instructions = "COPY --chmod=0444 " + source + " /usr/local/lib/sandbox/"
			}
			mutant := child(t, dir, m.instructions)
			mutant.Contract = only(t, dir, sound, slices.Sorted(maps.Keys(m.caught))...)
			img := mutant.on(t, broken, sound, dir, t.TempDir())
			for name, mention := range m.caught {
				assertCaught(t, img, name, mention)
			}
		})
	}
}

// only writes a contract of just the named checks, which the sound image passed, as the shipped files word them.
func only(t *testing.T, dir string, sound image, names ...string) string {
	t.Helper()
	var files []string
	for i, name := range names {
		c := sound.check(t, name)
		require.Equal(t, report.Pass, c.Status, name)
		lines := strings.Split(read(t, dir, c.File), "\n")
		text, _, _ := strings.Cut(strings.Join(lines[c.Line-1:], "\n"), "\n  - ")
		// Beside the original, so that its relative paths hold.
		file := fmt.Sprintf("%s.%d.yaml", c.File, i)
		write(t, dir, file, "version: 1\nchecks:\n"+text+"\n")
		files = append(files, file)
	}
	write(t, dir, "only.yaml", "version: 1\ninclude: ["+strings.Join(files, ", ")+"]\n")
	return "only.yaml"
}

func assertCaught(t *testing.T, img image, name, mention string) {
	t.Helper()
	c := img.check(t, name)
	assert.Equal(t, report.Fail, c.Status, "%s: %s", name, c.Error)
	var findings strings.Builder
	for _, f := range c.Findings {
		fmt.Fprintln(&findings, f.Path, f.Expected, f.Found, f.Output)
		if f.Origin != nil {
			fmt.Fprintf(&findings, "%s:%d\n", f.Origin.File, f.Origin.Line)
		}
	}
	assert.Contains(t, findings.String(), mention, name)
}
