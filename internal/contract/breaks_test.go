package contract_test

import (
	"debug/elf"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/contract"
	it "github.com/layerproof/layerproof/internal/testing/imagetest"
	"github.com/layerproof/layerproof/report"
)

// property is one option of a kind, a check that uses it, and a change to the world that breaks just that check.
//
// In the check, <value~other> marks a value. It is tried as it is, in a one_of with the other, and from another file.
// An option that lets something pass, such as `except`, is met only through it, and broken just beyond its reach.
type property struct {
	option, check string
	spoil         func(w *world)
}

func put(e it.Entry) func(*world)     { return func(w *world) { w.put(e) } }
func ship(e it.Entry) func(*world)    { return func(w *world) { w.ship(e) } }
func remove(name string) func(*world) { return func(w *world) { w.remove(name) } }

func edit(name, old, replacement string) func(*world) {
	return func(w *world) { w.edit(name, old, replacement) }
}

func chmod(name string, modes ...int64) func(*world) {
	return func(w *world) { w.chmod(name, pick(w, modes...)) }
}

func editSettings(old, replacement string) func(*world) {
	return edit("/app/settings.json", old, replacement)
}

func chown(name string) func(*world) {
	return func(w *world) {
		w.put(pick(w, w.file(name).Owner(w.uid, 0), w.file(name).Owner(0, w.uid)))
	}
}

var foreignELF = it.ELF{Machine: elf.EM_AARCH64}

var properties = []property{
	{"absent.absent", `absent: [/root/.cache, DIR/.npm]`, ship(it.File("DIR/.npm/blob", ""))},
	{"absent.absent", `absent: ["**/*.key", "/etc/{a,b}"]`, ship(it.File("DIR/sub/site.key", ""))},
	{"absent.absent", `absent: "/etc/{shadow,gshadow}"`, put(it.File("/etc/gshadow", ""))},
	{"absent.scope", `absent: /tmp/*.log, scope: final`, put(it.File("/tmp/run.log", ""))},
	{"absent.except", `absent: "**/*.pem", except: /usr/share`, put(it.File("/usr/shared.pem", ""))},
	{"when.platform", `absent: /core, when: {platform: [linux/amd64, linux/s390x]}`, put(it.File("/core", ""))},

	{"path.path", `path: [/etc/passwd, DIR/state]`, remove("DIR/state")},
	{"path.type", `path: DIR/state, type: <file~fifo>`, put(it.Symlink("DIR/state", "/etc/passwd"))},
	{"path.owner", `path: DIR/state, owner: <"app:app"~"guest:staff">`, chown("DIR/state")},
	{"path.mode", `path: DIR/state, mode: <MODE~0111>`, func(w *world) { w.chmod("DIR/state", w.mode^1<<w.random.IntN(12)) }},
	{"path.size", `path: DIR/state, size: <8~20>`, edit("DIR/state", "WORD", "WORD+")},
	{"path.size.min", `path: DIR/state, size: {min: 8}`, edit("DIR/state", "WORD", "1234567")},
	{"path.size.max", `path: DIR/state, size: {max: 8}`, edit("DIR/state", "WORD", "WORD+")},
	{"path.target", `path: DIR/sub/link, target: <../state~other>`, put(it.Symlink("DIR/sub/link", "../state/"))},
	{"path.sha256", `path: DIR/state, sha256: <SUM~` + strings.Repeat("a", 64) + `>`, edit("DIR/state", "WORD", "12345678")},
	{"path.capabilities", `path: /usr/bin/ping, capabilities: <[net_raw]~[chown]>`, put(it.File("/usr/bin/ping", ""))},

	{"tree.tree", `tree: [/app, DIR/sub], forbid: 0002`, func(w *world) { w.remove("DIR/sub/link"); w.remove("DIR/sub") }},
	{"tree.owner", `tree: DIR, owner: <"app:app"~"guest:staff">`, chown("DIR/sub/link")},
	{"tree.forbid", `tree: DIR, forbid: 0022`, chmod("DIR/sub", 0o775, 0o757)},
	{"tree.require", `tree: DIR, require: 0600`, chmod("DIR/state", 0o400, 0o200)},
	{"tree.files.forbid", `tree: DIR, files: {forbid: 0111}`, chmod("DIR/state", 0o700, 0o610, 0o601)},
	{"tree.files.require", `tree: /app, files: {require: 0044}`, chmod("/app/conf/b.conf", 0o640, 0o604)},
	{"tree.dirs.forbid", `tree: /usr, dirs: {forbid: 6000}`, put(it.Dir("/usr/bin").Mode(0o2755))},
	{"tree.dirs.require", `tree: DIR, dirs: {require: 0111}`, chmod("DIR/sub", 0o754, 0o745)},
	{"tree.symlinks", `tree: /app, symlinks: false`, put(it.Symlink("/app/conf/c", "a.conf"))},
	{"tree.dangling", `tree: DIR, dangling: false`, remove("DIR/state")},
	{"tree.escaping", `tree: DIR, escaping: false`, put(it.Symlink("DIR/sub/link", "../.."))},
	{"tree.entries", `tree: DIR, entries: [state, sub]`, put(it.File("DIR/.hidden", ""))},
	{"tree.entries", `tree: DIR, entries: [state, sub]`, remove("DIR/state")},
	{"tree.size", `tree: DIR, size: 8`, put(it.Sized("DIR/sub/byte", 1))},
	{"tree.except", `tree: /usr, forbid: 4000, except: /usr/bin/su`, chmod("/usr/bin/ping", 0o4755)},

	{"content.content", `content: [/etc/group, /app/conf/a.conf], lacks: debug`, remove("/app/conf/a.conf")},
	{"content.contains", `content: /app/conf/a.conf, contains: <WORD~other>`, edit("/app/conf/a.conf", "WORD", "80")},
	{"content.lacks", `content: /app/conf/*, lacks: <debug~trace>`, edit("/app/conf/b.conf", "host", "debug")},
	{"content.matches", `content: /app/conf/a.conf, matches: "^port [a-z]+"`, edit("/app/conf/a.conf", "WORD", "80")},
	{"content.not_matches", `content: /app/conf/*, not_matches: "[0-9]"`, edit("/app/conf/a.conf", "WORD", "80")},
	{"content.equals", `content: DIR/sub/link, equals: <WORD~other>`, edit("DIR/state", "WORD", "WORD+")},
	{"content.json", `content: /app/settings.json, json: {"plugins[0].on": <true~1>}`, editSettings("true", `"true"`)},
	{"content.yaml", `content: /app/settings.json, yaml: {tags: <[a, b]~[c]>}`, editSettings(`"b"`, `"b", "c"`)},
	{"content.match", `content: /app/conf/*, contains: port, match: any`, edit("/app/conf/a.conf", "port", "sort")},
	{"content.match", `content: [/etc/gr*, /app/**/*.conf], contains: debug, match: none`, edit("/app/conf/b.conf", "host", "debug")},
	{"content.except", `content: /app/conf/*, contains: port, except: /app/conf/b.conf`, put(it.File("/app/conf/c.conf", ""))},

	{"matcher.absent", `content: /app/settings.json, json: {log.debug: {absent: true}}`, editSettings(`{`, `{"log": {"debug": false}, `)},
	{"matcher.absent", `content: /app/settings.json, json: {log.debug: {absent: true}}`, editSettings(`{`, `{"log.debug": 1, `)},
	{"matcher.equals", `content: /app/settings.json, json: {name: {equals: WORD}}`, editSettings("WORD", "other")},
	{"matcher.one_of", `content: /app/settings.json, json: {level: {one_of: [warn, info]}}`, editSettings("info", "debug")},
	{"matcher.contains", `content: /app/settings.json, json: {plugins: {contains: {id: WORD}}}`, editSettings(`"id": "WORD"`, `"id": "x"`)},
	{"matcher.lacks", `content: /app/settings.json, json: {tags: {lacks: c}}`, editSettings(`"b"`, `"c"`)},
	{"matcher.matches", `content: /app/settings.json, json: {plugins: [{id: {matches: "^[a-z]+$"}, "on": true}]}`, editSettings(`"id": "`, `"id": "1`)},
	{"matcher.not_matches", `content: /app/settings.json, json: {level: {not_matches: ^de}}`, editSettings("info", "debug")},
	{"matcher.version", `content: /app/settings.json, json: {release: {version: ">=1.9, <2"}}`, editSettings("1.10.2", "1.8.9")},
	{"matcher.length", `content: /app/settings.json, json: {tags: {length: {max: 2}}}`, editSettings(`"b"`, `"b", "c"`)},

	{"package.package", `package: [git, ws]`, remove("/app/node_modules/ws/package.json")},
	{"package.ecosystem", `package: git, ecosystem: dpkg`, func(w *world) { w.edit("/var/lib/dpkg/status", "git", "vim"); w.put(npm("/app", "git", "1.0.0")) }},
	{"package.version", `package: ws, version: ">=8.18"`, put(npm("/opt", "ws", "8.9.0"))},
	{"package.exists", `package: [curl, wget], exists: false`, edit("/var/lib/dpkg/status", "git", "wget")},
	{"package.once", `package: ws, once: true`, put(npm("/opt", "ws", "8.18.0"))},
	{"package.under", `package: ws, exists: false, under: [/var, /opt]`, put(npm("/opt", "ws", "8.18.0"))},

	{"account.account", `account: guest`, edit("/etc/passwd", "guest", "guests")},
	{"account.type", `account: app, type: group`, edit("/etc/group", "app:x", "web:x")},
	{"account.exists", `account: ubuntu, exists: false`, edit("/etc/passwd", "guest", "ubuntu")},
	{"account.uid", `account: app, uid: <UID~3>`, edit("/etc/passwd", "x:UID", "x:0")},
	{"account.gid", `account: app, gid: <UID~3>`, edit("/etc/passwd", "UID::", "0::")},
	{"account.gid", `account: staff, type: group, gid: <50~3>`, edit("/etc/group", ":50:", ":51:")},
	{"account.home", `account: app, home: </home/app~/srv>`, edit("/etc/passwd", "/home/app", "/home")},
	{"account.shell", `account: app, shell: </bin/sh~/bin/false>`, edit("/etc/passwd", "app:/bin/sh", "app:/bin/bash")},
	{"account.groups", `account: app, groups: <[staff]~[]>`, edit("/etc/group", "root:x:0:", "root:x:0:app")},
	{"account.members", `account: staff, type: group, members: <[app]~[]>`, edit("/etc/group", "50:app", "50:app,guest")},

	{"command.command", `command: [su, serve]`, chmod("/usr/bin/serve", 0o644)},
	{"command.resolves", `command: serve, resolves: </usr/bin/serve~/bin/serve>`, put(it.File("/usr/local/bin/serve", "").Mode(0o755))},
	{"command.resolves", `command: [curl, wget], resolves: none`, put(it.Symlink("/usr/bin/wget", "tool"))},

	{"config.config.user", `config: {user: <app~guest>}`, func(w *world) { w.config.User = pick(w, "0", "root") }},
	{"config.config.entrypoint", `config: {entrypoint: <[serve]~[tool]>}`, func(w *world) { w.config.Entrypoint = nil }},
	{"config.config.cmd", `config: {cmd: <[--port, 80]~[]>}`, func(w *world) { w.config.Cmd = []string{"80", "--port"} }},
	{"config.config.env", `config: {env: {STAGE: <WORD~other>}}`, func(w *world) { w.config.Env = append(w.config.Env, "STAGE=test") }},
	{"config.config.env", `config: {env: {DEBUG: null}}`, func(w *world) { w.config.Env = append(w.config.Env, "DEBUG=") }},
	{"config.config.labels", `config: {labels: {team: {contains: WORD}}}`, func(w *world) { w.config.Labels["team"] = "nobody" }},
	{"config.config.ports", `config: {ports: <[80]~[]>}`, func(w *world) { w.config.ExposedPorts["80/udp"] = struct{}{} }},
	{"config.config.volumes", `config: {volumes: <[/data]~[/srv]>}`, func(w *world) { w.config.Volumes["/tmp"] = struct{}{} }},
	{"config.config.workdir", `config: {workdir: </app~/srv>}`, func(w *world) { w.config.WorkingDir = "/" }},
	{"config.config.healthcheck", `config: {healthcheck: <[CMD, tool]~[CMD, su]>}`, func(w *world) { w.config.Healthcheck.Test = []string{"NONE"} }},
	{"config.config.stop_signal", `config: {stop_signal: <SIGINT~SIGQUIT>}`, func(w *world) { w.config.StopSignal = "SIGTERM" }},
	{"config.config.platform", `config: {platform: {one_of: [amd64, linux/amd64/v2, <linux/amd64/v3~>]}}`, func(w *world) { w.platform.Variant = "v4" }},

	{"secrets.secrets", `secrets: none, allow: /usr/share, allow_env: PUBLIC_TOKEN`, func(w *world) { w.ship(it.File("DIR/notes", w.token())) }},
	{"secrets.allow", `secrets: none, allow: /usr/share, allow_env: PUBLIC_TOKEN`, func(w *world) { w.write("/usr/shared", w.token()) }},
	{"secrets.allow_env", `secrets: none, allow: /usr/share, allow_env: PUBLIC_TOKEN`, func(w *world) { w.config.Env = append(w.config.Env, "PUBLIC_TOKEN2="+w.token()) }},

	{"access.access", `access: [/etc/passwd, DIR/state], cannot: execute`, remove("DIR/state")},
	{"access.can", `access: DIR/sub/link, can: [read, write]`, chmod("DIR/sub", 0o655)},
	{"access.cannot", `access: /app/conf/*, cannot: [execute, write]`, chmod("/app/conf/b.conf", 0o646)},
	{"access.user", `access: /app/settings.json, user: guest, cannot: write`, func(w *world) { w.put(w.file("/app/settings.json").Owner(7, 7)) }},

	{"budget.budget.download", `budget: {download: 100kB}`, put(it.Sized("/large", 100_000))},
	{"budget.budget.stored", `budget: {stored: 20kB}`, ship(it.Sized("/large", 5000))},
	{"budget.budget.visible", `budget: {visible: 20kB}`, put(it.Sized("/large", 5000))},
	{"budget.budget.hidden", `budget: {hidden: 100}`, ship(it.Sized("/byte", 1))},
	{"budget.budget.layers", `budget: {layers: 5}`, ship(it.File("/empty", ""))},
	{"budget.budget.layer", `budget: {layer: 10kB}`, ship(it.Sized("/large", 10_001))},
	{"budget.budget.update", `budget: {update: 100kB}`, put(it.Sized("/large", 100_000))},
	{"budget.except", `budget: {visible: 15kB}, except: /var/cache`, put(it.Sized("/var/cached", 5000))},
	{"budget.without_base", `budget: {stored: 10kB}, without_base: true`, put(it.Sized("/large", 5000))},

	{"base.base", `base: <parent~other>`, func(w *world) { w.rebased = true }},

	{"elf.elf", `elf: [/usr/bin/tool, /usr/bin/serve]`, put(it.File("/usr/bin/serve", "#!/bin/sh\n"))},
	{"elf.architecture", `elf: /usr/bin/tool`, put(foreignELF.At("/usr/bin/tool"))},
	{"elf.architecture", `elf: /usr/bin/tool, architecture: <x86_64~s390x>`, put(foreignELF.At("/usr/bin/tool"))},
	{"elf.static", `elf: /usr/bin/tool, static: true`, put(it.ELF{Interpreter: worldLoader}.At("/usr/bin/tool"))},
	{"elf.static", `elf: /usr/bin/serve, static: false`, put(it.ELF{}.At("/usr/bin/serve"))},
	{"elf.libraries", `elf: /usr/bin/serve, libraries: present`, func(w *world) { w.remove(pick(w, worldLoader, "/lib/libshop.so")) }},
	{"elf.libraries", `elf: /usr/bin/orphan, libraries: any`, put(foreignELF.At("/usr/bin/orphan"))},
	{"elf.except", `elf: /usr/bin/*, except: /usr/bin/orphan`, put(it.ELF{Needed: []string{"libgone.so"}}.At("/lib/libshop.so"))},

	{"platforms.platforms", `platforms: <[linux/amd64, linux/arm64]~[s390x]>`, func(w *world) {
		listed := w.listing.Platforms
		w.listing.Platforms = pick(w, listed[:1], listed[1:], append(listed, listed[0]))
	}},
	{"annotations.annotations", `annotations: {source: <WORD~other>}`, func(w *world) {
		w.listing.Annotations, w.annotations = map[string]string{"source": "x"}, w.listing.Annotations
	}},
	{"annotations.of", `annotations: {base: WORD}, of: manifest`, func(w *world) { w.listing.Annotations, w.annotations = w.annotations, map[string]string{"base": "x"} }},
}

var marked = regexp.MustCompile(`<([^<>~]+)~([^<>~]*)>`)

// plain gives the check with its marked value as it is.
func (p property) plain(w *world) string {
	return w.names.Replace(marked.ReplaceAllString(p.check, "$1"))
}

// forms gives the files of each contract that says the same as the check.
func (p property) forms(w *world) []map[string]string {
	contract := func(check string) string { return head + "  - {" + w.names.Replace(check) + "}\n" }
	forms := []map[string]string{{"c.yaml": contract(p.plain(w))}}

	m := marked.FindStringSubmatch(p.check)
	if m == nil {
		return forms
	}
	if m[2] != "" {
		forms = append(forms, map[string]string{"c.yaml": contract(marked.ReplaceAllString(p.check, "{one_of: [$2, $1]}"))})
	}
	return append(forms, map[string]string{
		"c.yaml":      contract(marked.ReplaceAllString(p.check, "{from: values.yaml, field: kept.here}")),
		"values.yaml": "kept: {here: " + w.names.Replace(m[1]) + "}",
	})
}

// worlds gives the image that meets a property, and the one that breaks it.
func (p property) worlds(t *testing.T, seed uint64) (w *world, sound, broken contract.Subject) {
	spoilt := newWorld(seed)
	p.spoil(spoilt)

	w = newWorld(seed)
	return w, w.subject(t), spoilt.subject(t)
}

func TestBreakingAPropertyFailsItsCheck(t *testing.T) {
	rounds := 3
	if testing.Short() {
		rounds = 1
	}

	for i, p := range properties {
		t.Run(p.option, func(t *testing.T) {
			for round := range rounds {
				w, sound, broken := p.worlds(t, uint64(round*len(properties)+i))

				for _, files := range p.forms(w) {
					contract, err := load(t, files, nil)
					require.NoError(t, err, files)

					met := contract.Evaluate(t.Context(), sound)[0]
					require.Empty(t, outcome(t, met), files)
					require.NotEmpty(t, met.Evidence, files)

					unmet := contract.Evaluate(t.Context(), broken)[0]
					require.Equal(t, report.Fail, unmet.Status, "%v: %s%s", files, unmet.Evidence, unmet.Error)
				}
			}
		})
	}
}

// A new kind, option or matcher fails this test until it has a property, which the test of misspellings then uses too.
func TestEveryOptionHasAProperty(t *testing.T) {
	has := func(option string, fits func(property) bool) bool {
		return slices.ContainsFunc(properties, func(p property) bool {
			return (p.option == option || strings.HasPrefix(p.option, option+".")) && fits(p)
		})
	}

	options := schemaOptions(t)
	require.Contains(t, options, "tree.files.forbid")
	for _, key := range contract.MatcherKeys {
		options["matcher."+key] = false
	}

	for _, option := range slices.Sorted(maps.Keys(options)) {
		key := option[strings.LastIndex(option, ".")+1:]
		usesKey := func(p property) bool { return strings.Contains(p.check, key+":") }
		assert.True(t, has(option, usesKey), "%s has no property", option)

		if takesOneOf := options[option]; takesOneOf {
			assert.True(t, has(option, func(p property) bool { return marked.MatchString(p.check) }), "%s has no property with a marked value", option)
		}
	}
}

type schemaNode struct {
	AnyOf      []schemaNode
	Required   []string
	Properties map[string]schemaNode
}

// schemaOptions lists the options of the kinds that need no engine, each with whether it takes one_of.
func schemaOptions(t *testing.T) map[string]bool {
	text, err := contract.Schema()
	require.NoError(t, err)
	var document schemaNode
	require.NoError(t, json.Unmarshal(text, &document))

	options := map[string]bool{}
	var collect func(option string, n schemaNode)
	collect = func(option string, n schemaNode) {
		for _, form := range n.AnyOf {
			collect(option, form)
		}
		for key, inner := range n.Properties {
			switch key {
			case "name":
			case "one_of":
				options[option] = true
			case "when":
				collect(key, inner)
			default:
				if _, listed := options[option+"."+key]; !listed {
					options[option+"."+key] = false
				}
				collect(option+"."+key, inner)
			}
		}
	}

	forms := objectForms(document.Properties["checks"])
	for _, kind := range contract.KindsWithoutEngine() {
		at := slices.IndexFunc(forms, func(form schemaNode) bool { return slices.Equal(form.Required, []string{kind}) })
		require.GreaterOrEqual(t, at, 0, "the schema lacks %s", kind)
		collect(kind, forms[at])
	}
	return options
}

func objectForms(n schemaNode) []schemaNode {
	if n.Properties != nil {
		return []schemaNode{n}
	}

	var forms []schemaNode
	for _, form := range n.AnyOf {
		forms = append(forms, objectForms(form)...)
	}
	return forms
}
