// Package caches keeps package managers' caches out of the layers. It mounts each at a private path, and points the tool
// at it with a variable that is set for that step alone. docs/caches.md gives the reasons for each rule.
package caches

import (
	"regexp"
	"slices"
	"strings"
)

// tool is a package manager. Its patterns are matched against one command at a time, without the shell's quotes.
type tool struct {
	name string
	// variables take the cache's folder. A Dockerfile that sets one of them, or one of also, has chosen for itself.
	variables, also []string
	fixed           map[string]string // further variables that the tool needs on a mount
	// path is where a custom cache is mounted.
	path string
	// userHome is set for a tool that keeps its cache beside its programs or settings.
	userHome *userHome

	reach reach
	// oneWriter caches break when two steps write at once, so each stage has its own.
	oneWriter bool
	underXDG  bool // the default is under ~/.cache

	runs    *regexp.Regexp // a command that runs the tool
	home    *regexp.Regexp // the cache's default path
	sets    *regexp.Regexp // a command that moves the cache, or otherwise makes a mount unsafe
	offline *regexp.Regexp // a command that fills the cache for a later step, or counts on an earlier one having done so
	keeps   *regexp.Regexp // a command whose result lives in the cache
	fetches *regexp.Regexp // a command that runs a package from the cache, with the command and the package as its groups
	cleans  *regexp.Regexp
	files   []fileRule
	// symptom is what a failure looks like when the cache is the cause.
	symptom *regexp.Regexp
}

// reach says which RUNs get a tool's mount.
type reach int

const (
	// everyStep is the rule, since scripts call package managers too.
	everyStep reach = iota
	// whereNamed is every step of a Dockerfile that names the tool. Other tools warn about its variables.
	whereNamed
	// whereRun is only the steps that are seen to run the tool.
	whereRun
)

// userHome is a tool's folder in the user's home.
type userHome struct {
	name     string
	variable string // moves it
	// caches are the folders within it.
	caches []string
	// inPlace has each of those mounted where it is.
	inPlace bool
}

// fileRule is something in a settings file that rules out a mount.
type fileRule struct {
	name    string
	pattern *regexp.Regexp
	reason  string // follows the file's name
}

const (
	ownSettings = "has its own cache settings"
	changing    = "has a version that can change, which a cache would keep stale"
	ownRuntime  = "asks for a runtime, which pnpm keeps in its store"
)

// re compiles a pattern in which "…" stands for the rest of one command.
func re(pattern string) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(pattern, "…", `[^;&|\n]*`))
}

// orWhole ends the pattern of a user home: that folder as a whole holds the cache too.
const orWhole = `|/?\*?(?:$|[\s"']))`

// oldGypVariable is the only one that node-gyp 11.2 reads. npm warns about it from version 11 on.
const oldGypVariable = "npm_config_devdir"

var tools = []*tool{npm, nodeGyp, electron, yarn, pnpm, pip, uv, goBuild, goMod, apt, node, cargo, maven, gradle}

var npm = &tool{
	name:      "npm",
	variables: []string{"npm_config_cache"},
	also:      []string{"npm_config_offline"},
	runs:      re(`\bnp[mx]\b`),
	home:      re(`/\.npm(?:$|[^\w.-])`),
	sets:      re(`\bnpm\s…\bset\s(?:…\s)?cache[\s=]|\bnp[mx]\s…--cache[\s=]|\bcache\s*=.*npmrc`),
	offline:   re(`\bnp[mx]\s…--offline\b|\bnpm\s+cache\s+add\b|\bnpx\s+--no(?:-install)?\s`),
	fetches:   re(`\b(npx|npm exec)\s+(?:-\S+\s+)*([^\s-]\S*)`),
	cleans:    re(`\bnpm\s(?:…\s)?cache\s+(?:clean|clear|rm|verify)\b|\brm\s…\bnpm\s+(?:config\s+)?get\s+cache`),
	files: []fileRule{
		{".npmrc", re(`(?m)^\s*(?:cache\s*=|offline\s*=\s*true)`), ownSettings},
		{"npmrc", re(`(?m)^\s*cache\s*=`), ownSettings},
	},
	symptom: re(`ENOTCACHED|EINTEGRITY|only-if-cached|cache folder contains root-owned`),
}

var nodeGyp = &tool{
	name:      "node-gyp",
	variables: []string{"npm_package_config_node_gyp_devdir", oldGypVariable},
	oneWriter: true,
	underXDG:  true,
	runs:      re(`\bnode-gyp\b`),
	home:      re(`\.cache/node-gyp\b|/\.node-gyp\b`),
	sets:      re(`\bdevdir\b`),
	offline:   re(`\bnode-gyp\s+install\b`),
	cleans:    re(`\bnode-gyp\s+remove\b`),
	files:     []fileRule{{".npmrc", re(`(?m)^\s*devdir\s*=`), ownSettings}},
	symptom:   re(`npm error.*devdir`),
}

var electron = &tool{
	name:      "electron",
	variables: []string{"electron_config_cache"},
	also:      []string{"ELECTRON_CACHE"},
	underXDG:  true,
	runs:      re(`\belectron\b`),
	home:      re(`\.cache/electron(?:$|[^\w-])`),
}

var yarn = &tool{
	name:      "yarn",
	variables: []string{"YARN_CACHE_FOLDER"},
	oneWriter: true,
	underXDG:  true,
	runs:      re(`\byarn\b`),
	home:      re(`\.cache/yarn\b|\.yarn/(?:cache|berry)\b`),
	// Yarn 2 and later read the same variable, and need their cache when the image runs.
	sets:    re(`\bcache-folder\b|\byarn\s+set\s+version\b|\byarn\s…--immutable\b|\byarn@(?:[2-9]|berry|stable)|@yarnpkg/cli|\.yarnrc\.yml`),
	offline: re(`\byarn\s(?:…\s)?--offline\b`),
	cleans:  re(`\byarn\s+cache\s+clean\b|\brm\s…\byarn\s+cache\s+dir`),
	files: []fileRule{
		{".yarnrc", re(`cache-folder`), ownSettings},
		{".yarnrc.yml", re(``), ownSettings},
		{"package.json", re(`"packageManager"\s*:\s*"yarn@[2-9]`), ownSettings},
	},
	symptom: re(`Can't make a request in offline mode|Integrity check failed`),
}

var pnpm = &tool{
	name:      "pnpm",
	variables: []string{"npm_config_store_dir", "pnpm_config_store_dir", "npm_config_cache_dir", "pnpm_config_cache_dir"},
	// From version 11 on, a global package is only a link into the store, unless these say otherwise.
	fixed:   map[string]string{"pnpm_config_enable_global_virtual_store": "false", "pnpm_config_virtual_store_type": "project"},
	also:    []string{"npm_config_enable_global_virtual_store"},
	reach:   whereNamed,
	runs:    re(`\bpnpm\b`),
	home:    re(`pnpm/store\b|\.pnpm-store\b|\.cache/pnpm\b`),
	sets:    re(`(?i)\bstore[-_]?dir\b|global[-_]?virtual[-_]?store|virtual[-_]?store[-_]?type`),
	offline: re(`\bpnpm\s+(?:fetch|store\s+add|dlx)\b|\bpnp?x\s|\bpnpm\s…--offline\b`),
	keeps:   re(`\bpnpm\s+(?:runtime|env|self-update)\b|@runtime:`),
	cleans:  re(`\bpnpm\s+store\s+prune\b|\brm\s…\bpnpm\s+store\s+path`),
	files: []fileRule{
		{".npmrc", re(`store-dir|global-virtual-store`), ownSettings},
		{"pnpm-workspace.yaml", re(`storeDir|GlobalVirtualStore|virtualStoreType`), ownSettings},
		{"config.yaml", re(`storeDir|GlobalVirtualStore|virtualStoreType`), ownSettings},
		{"package.json", re(`"runtime:|"runtime"\s*:[^}]*"onFail"\s*:\s*"download"`), ownRuntime},
	},
	symptom: re(`ERR_PNPM_(?:NO_OFFLINE|UNEXPECTED_STORE)`),
}

var pip = &tool{
	name:      "pip",
	variables: []string{"PIP_CACHE_DIR"},
	underXDG:  true,
	runs:      re(`\bpip[\d.]*\b`),
	home:      re(`\.cache/pip\b`),
	sets:      re(`\bpip[\d.]*\s…(?:\s--cache-dir\b|\.cache-dir\b)|(?m)^\s*cache-dir\s*=`),
	cleans:    re(`\bpip[\d.]*\s+cache\s+(?:purge|remove)\b|\brm\s…\bpip[\d.]*\s+cache\s+dir`),
	files:     []fileRule{{"pip.conf", re(`(?m)^\s*cache[-_]dir\s*[=:]`), ownSettings}},
}

var uv = &tool{
	name:      "uv",
	variables: []string{"UV_CACHE_DIR"},
	also:      []string{"UV_OFFLINE"},
	fixed:     map[string]string{"UV_LINK_MODE": "copy"},
	underXDG:  true,
	runs:      re(`\buvx?\b`),
	home:      re(`\.cache/uv\b`),
	sets:      re(`\buvx?\s(?:…\s)?--cache-dir\b|(?i:link[-_]mode[\s="']+symlink)|centralized-project-env`),
	offline:   re(`\buvx?\s…--offline\b`),
	keeps:     re(`\buv\s(?:…\s)?(?:run|sync)\s(?:…\s)?--(?:gui-)?script\b|\buv\s+run\s+(?:-\S+\s+)*-s\s`),
	fetches:   re(`\b(uvx|uv tool run|uv run\s(?:…\s)?--with(?:-requirements)?)[\s=]+(?:-\S+\s+)*([^\s-]\S*)`),
	cleans:    re(`\buv\s+cache\s+(?:clean|prune)\b|\brm\s…\buv\s+cache\s+dir`),
	files: []fileRule{
		{"uv.toml", re(`(?m)^\s*(?:cache-dir\s*=|link-mode.*symlink)`), ownSettings},
		{"pyproject.toml", re(`(?m)^\[tool\.uv\]\s*\n(?:(?:[^\[\n].*)?\n)*\s*(?:cache-dir\s*=|link-mode.*symlink)`), ownSettings},
	},
	symptom: re(`(?i)network was disabled|network connectivity is disabled|not found in the cache`),
}

var goBuild = &tool{
	name:      "go",
	variables: []string{"GOCACHE"},
	underXDG:  true,
	runs:      re(`\bgo\s`),
	home:      re(`\.cache/go-build\b`),
	cleans:    re(`\bgo\s+clean\s…-(?:test)?cache\b|\brm\s…\bgo\s+env\s+GOCACHE`),
}

var goMod = &tool{
	name:      "go-mod",
	variables: []string{"GOMODCACHE"},
	runs:      re(`\bgo\s`),
	home:      re(`/pkg/mod\b`),
	offline:   re(`GOPROXY=off`),
	cleans:    re(`\bgo\s+clean\s…-modcache\b`),
	symptom:   re(`module lookup disabled`),
}

var apt = &tool{
	name:    "apt",
	also:    []string{"APT_CONFIG"},
	reach:   whereRun,
	runs:    re(`\bapt(?:-get)?\s`),
	home:    re(`/var/cache/apt\b`),
	sets:    re(`(?i)Dir::Cache`),
	offline: re(`\bapt(?:-get)?\s…(?:--download-only|--no-download|-d\s)`),
	cleans:  re(`\bapt(?:-get)?\s(?:…\s)?(?:auto|dist-?)?clean\b`),
}

// node is Node's compile cache, which npm and pnpm turn on for themselves.
var node = &tool{
	name:      "node",
	variables: []string{"NODE_COMPILE_CACHE"},
	runs:      re(`\b(?:node|np[mx])\b`),
	home:      re(`/node-compile-cache\b`),
}

// cargo's sources cannot move, since their paths end up in the binary. Its lock lies outside the mounts.
var cargo = &tool{
	name:      "cargo",
	also:      []string{"CARGO_NET_OFFLINE"},
	userHome:  &userHome{name: ".cargo", variable: "CARGO_HOME", caches: []string{"registry", "git"}, inPlace: true},
	reach:     whereRun,
	oneWriter: true,
	runs:      re(`^cargo\s`),
	home:      re(`(?:/\.cargo|/local/cargo|\$\{?CARGO_HOME\S*?)(?:/(?:registry|git)\b` + orWhole),
	sets:      re(`\bCARGO_HOME=`),
	offline:   re(`\bcargo\s(?:…\s)?(?:fetch|chef|--offline|--frozen)\b`),
	cleans:    re(`\bcargo[\s-]cache\b|\bcargo\s+clean\s+gc\b`),
	files:     []fileRule{{"config.toml", re(`(?m)^\s*(?:net\.)?offline\s*=\s*true`), ownSettings}},
	symptom:   re(`offline mode|--offline was specified|--frozen was specified`),
}

// mavenOptions is the variable from which every version of Maven takes a property.
const mavenOptions = "MAVEN_OPTS"

var maven = &tool{
	name:      "maven",
	userHome:  &userHome{name: ".m2", caches: []string{"repository"}},
	reach:     whereRun,
	oneWriter: true,
	runs:      re(`^(?:(?:ba)?sh\s+(?:\S*/)?)?mvnw?\s`),
	home:      re(`/\.m2(?:/repository\b` + orWhole),
	sets:      re(`maven\.repo\.local|localRepository|settings-docker\.xml`),
	offline:   re(`\bmvnw?\s(?:…\s)?(?:-o|--offline|\S*:go-offline|\S*:resolve-dependencies|dependency:get)(?:\s|$)`),
	// What a build installs would also reach other builds through a shared mount.
	keeps:  re(`\bmvnw?\s(?:…\s)?(?:install|deploy|\S*install:install\S*|\S*:install-file|\S*:build-classpath)(?:\s|$)|\bpublish\w*ToMavenLocal\b`),
	cleans: re(`purge-local-repository`),
	files: []fileRule{
		{"settings.xml", re(`<localRepository>`), ownSettings},
		{"maven.config", re(`maven\.repo\.local|(?:^|\s)(?:-o|--offline)\b`), ownSettings},
		{"jvm.config", re(`maven\.repo\.local`), ownSettings},
		{"pom.xml", re(`<dependency>(?:[^<]|<[^/]|</[^d])*-SNAPSHOT|[.-]version>[^<]*-SNAPSHOT|<version>\s*(?:[\[(]|LATEST|RELEASE)[^<]*</version>\s*(?:<scope>[^<]*</scope>\s*)?</dependency>`), changing},
	},
	symptom: re(`offline mode|Could not (?:resolve dependencies|find artifact)|Non-resolvable (?:parent|import) POM|cached in the local repository`),
}

// changingCoordinates finds a Gradle dependency such as "a:b:1.+".
var changingCoordinates = re(`:[^"'\s:]*(?:-SNAPSHOT|\+|latest\.\w+|,[^"':]*[\])])["']`)

// gradle's locks do not work between containers.
var gradle = &tool{
	name:      "gradle",
	userHome:  &userHome{name: ".gradle", variable: "GRADLE_USER_HOME", caches: []string{"caches", "wrapper"}, inPlace: true},
	reach:     whereRun,
	oneWriter: true,
	runs:      re(`^(?:(?:ba)?sh\s+(?:\S*/)?)?gradlew?\s`),
	home:      re(`(?:/\.gradle|\$\{?GRADLE_USER_HOME\S*?)(?:/(?:caches|wrapper)\b` + orWhole),
	sets:      re(`\bGRADLE_USER_HOME=|gradle[.-]user[.-]home|\bgradlew?\s(?:…\s)?-g\s`),
	offline:   re(`\bgradlew?\s…--offline\b`),
	files: []fileRule{
		{"build.gradle", changingCoordinates, changing},
		{"build.gradle.kts", changingCoordinates, changing},
		{"libs.versions.toml", re(`(?:-SNAPSHOT|\+|latest\.\w+)"`), changing},
	},
	symptom: re(`offline mode|Timeout waiting to lock`),
}

func matches(pattern *regexp.Regexp, texts ...string) bool {
	return pattern != nil && slices.ContainsFunc(texts, pattern.MatchString)
}
