// Package caches keeps package managers' caches out of the layers. It mounts each at a private path, and points the tool
// at it with a variable that is set for that step alone. docs/caches.md gives the reasons for each rule.
package caches

import (
	"regexp"
	"strings"
)

type tool struct {
	name string
	// variables take the cache's folder. A Dockerfile that sets one of them, or one of also, has chosen for itself.
	variables, also []string
	fixed           map[string]string // further variables that the tool needs on a mount
	optIn           bool
	// onDemand tools get a mount only in a Dockerfile that runs them, because other tools warn about their variables.
	onDemand bool
	// oneWriter caches break when two steps write at once, so each stage has its own.
	oneWriter bool
	underXDG  bool // the default is under ~/.cache

	runs    *regexp.Regexp // a command that runs the tool
	home    *regexp.Regexp // the cache's default path
	sets    *regexp.Regexp // a command that moves the cache, or otherwise makes a mount unsafe
	offline *regexp.Regexp // a command that fills the cache for a later step, or counts on an earlier one having done so
	cleans  *regexp.Regexp
	// files are settings files by name, with what in them moves the cache.
	files map[string]*regexp.Regexp
	// symptom is what a failure looks like when the cache is the cause.
	symptom *regexp.Regexp
}

// re compiles a pattern in which "…" stands for the rest of one shell command.
func re(pattern string) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(pattern, "…", `[^;&|\n]*`))
}

const apt = "apt"

// oldGypVariable is the only one that node-gyp 11.2 reads. npm warns about it from version 11 on.
const oldGypVariable = "npm_config_devdir"

var tools = []*tool{
	{
		name: "npm", variables: []string{"npm_config_cache"}, also: []string{"npm_config_offline"},
		runs: re(`\bnp[mx]\b`), home: re(`/\.npm(?:$|[^\w.-])`),
		sets:    re(`\bnpm\s…\bset\s(?:…\s)?cache[\s=]|\bnp[mx]\s…--cache[\s=]|(?m)(?:^|["'\s]|\\n)cache\s*=[\s\S]*npmrc|npmrc[\s\S]*^\s*cache\s*=`),
		offline: re(`\bnp[mx]\s…--offline\b|\bnpm\s+cache\s+add\b|\bnpx\s+--no(?:-install)?\s`),
		cleans:  re(`\bnpm\s(?:…\s)?cache\s+(?:clean|clear|rm|verify)\b|\brm\s…\bnpm\s+(?:config\s+)?get\s+cache`),
		files:   map[string]*regexp.Regexp{".npmrc": re(`(?m)^\s*(?:cache\s*=|offline\s*=\s*true)`), "npmrc": re(`(?m)^\s*cache\s*=`)},
		symptom: re(`ENOTCACHED|EINTEGRITY|only-if-cached|cache folder contains root-owned`),
	},
	{
		name: "node-gyp", variables: []string{"npm_package_config_node_gyp_devdir", oldGypVariable}, oneWriter: true, underXDG: true,
		runs: re(`\bnode-gyp\b`), home: re(`\.cache/node-gyp\b|/\.node-gyp\b`), sets: re(`\bdevdir\b`),
		offline: re(`\bnode-gyp\s+install\b`), cleans: re(`\bnode-gyp\s+remove\b`),
		files: map[string]*regexp.Regexp{".npmrc": re(`(?m)^\s*devdir\s*=`)}, symptom: re(`npm error.*devdir`),
	},
	{
		name: "electron", variables: []string{"electron_config_cache"}, also: []string{"ELECTRON_CACHE"}, underXDG: true,
		runs: re(`\belectron\b`), home: re(`\.cache/electron(?:$|[^\w-])`),
	},
	{
		name: "yarn", variables: []string{"YARN_CACHE_FOLDER"}, oneWriter: true, underXDG: true,
		runs: re(`\byarn\b`), home: re(`\.cache/yarn\b|\.yarn/(?:cache|berry)\b`),
		// Yarn 2 and later read the same variable, and need their cache when the image runs.
		sets:    re(`\bcache-folder\b|\byarn\s+set\s+version\b|\byarn\s…--immutable\b|\byarn@(?:[2-9]|berry|stable)|@yarnpkg/cli|\.yarnrc\.yml`),
		offline: re(`\byarn\s(?:…\s)?--offline\b`), cleans: re(`\byarn\s+cache\s+clean\b|\brm\s…\byarn\s+cache\s+dir`),
		files: map[string]*regexp.Regexp{
			".yarnrc": re(`cache-folder`), ".yarnrc.yml": re(``), "package.json": re(`"packageManager"\s*:\s*"yarn@[2-9]`),
		},
		symptom: re(`Can't make a request in offline mode|Integrity check failed`),
	},
	{
		name: "pnpm", variables: []string{"npm_config_store_dir", "pnpm_config_store_dir", "npm_config_cache_dir", "pnpm_config_cache_dir"}, onDemand: true,
		runs: re(`\bpnpm\b`), home: re(`pnpm/store\b|\.pnpm-store\b|\.cache/pnpm\b`), sets: re(`(?i)\bstore[-_]?dir\b|global[-_]?virtual[-_]?store`),
		offline: re(`\bpnpm\s+(?:fetch|store\s+add|dlx)\b|\bpnpm\s…--offline\b`), cleans: re(`\bpnpm\s+store\s+prune\b|\brm\s…\bpnpm\s+store\s+path`),
		files: map[string]*regexp.Regexp{
			".npmrc": re(`store-dir|global-virtual-store`), "pnpm-workspace.yaml": re(`storeDir|GlobalVirtualStore`),
		},
		symptom: re(`ERR_PNPM_(?:NO_OFFLINE|UNEXPECTED_STORE)`),
	},
	{
		name: "pip", variables: []string{"PIP_CACHE_DIR"}, underXDG: true,
		runs: re(`\bpip[\d.]*\b`), home: re(`\.cache/pip\b`), sets: re(`\bpip[\d.]*\s…(?:\s--cache-dir\b|\.cache-dir\b)|(?m)(?:^|["'\s]|\\n)cache-dir\s*=`),
		cleans: re(`\bpip[\d.]*\s+cache\s+(?:purge|remove)\b|\brm\s…\bpip[\d.]*\s+cache\s+dir`),
		files:  map[string]*regexp.Regexp{"pip.conf": re(`(?m)^\s*cache[-_]dir\s*[=:]`)},
	},
	{
		name: "uv", variables: []string{"UV_CACHE_DIR"}, also: []string{"UV_OFFLINE"}, fixed: map[string]string{"UV_LINK_MODE": "copy"}, underXDG: true,
		runs: re(`\buvx?\b`), home: re(`\.cache/uv\b`), sets: re(`\buvx?\s…\s--cache-dir\b|(?i:link[-_]mode[\s="']+symlink)`),
		offline: re(`\buvx?\s…--offline\b`), cleans: re(`\buv\s+cache\s+(?:clean|prune)\b|\brm\s…\buv\s+cache\s+dir`),
		files: map[string]*regexp.Regexp{
			"uv.toml": re(`(?m)^\s*(?:cache-dir\s*=|link-mode.*symlink)`), "pyproject.toml": re(`(?m)^\[tool\.uv\]\s*\n(?:(?:[^\[\n].*)?\n)*\s*(?:cache-dir\s*=|link-mode.*symlink)`),
		},
		symptom: re(`(?i)network was disabled|network connectivity is disabled|not found in the cache`),
	},
	{
		name: "go", variables: []string{"GOCACHE"}, underXDG: true,
		runs: re(`\bgo\s`), home: re(`\.cache/go-build\b`), cleans: re(`\bgo\s+clean\s…-(?:test)?cache\b|\brm\s…\bgo\s+env\s+GOCACHE`),
	},
	{
		// Moving the module cache changes a binary that is built without -trimpath.
		name: "go-mod", variables: []string{"GOMODCACHE"}, optIn: true,
		runs: re(`\bgo\s`), home: re(`/pkg/mod\b`), offline: re(`GOPROXY=off`), cleans: re(`\bgo\s+clean\s…-modcache\b`),
		symptom: re(`module lookup disabled`),
	},
	{
		// A package that was rebuilt with the same version and size would be installed stale.
		name: apt, also: []string{"APT_CONFIG"}, optIn: true, onDemand: true,
		runs: re(`\bapt(?:-get)?\s`), home: re(`/var/cache/apt\b`), sets: re(`(?i)Dir::Cache`),
		offline: re(`\bapt(?:-get)?\s…(?:--download-only|--no-download|-d\s)`), cleans: re(`\bapt(?:-get)?\s(?:…\s)?(?:auto|dist-?)?clean\b`),
	},
}

// Names lists the tools.
func Names() []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.name
	}
	return names
}

func matches(pattern *regexp.Regexp, text string) bool {
	return pattern != nil && pattern.MatchString(text)
}
