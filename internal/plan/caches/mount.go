package caches

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/project/cacheconfig"
	"github.com/layerproof/layerproof/report"
)

// Mount is a cache mount that was added to some RUNs.
type Mount struct {
	report.Mount
	// Key names the cache on any machine. The engine's id for it also has the project's scope.
	Key   string
	Cache *pb.CacheOpt
	Nodes []*plan.Node

	tool *tool
}

// Result is what Add did to a plan.
type Result struct {
	Mounts    []*Mount
	LeftAlone []report.LeftAlone
}

// Add gives the plan's RUNs their cache mounts, beneath root. Builds share a cache only if they share the scope.
func Add(ctx context.Context, p *plan.Plan, settings cacheconfig.Settings, root, scope string) (Result, error) {
	s, err := newSurvey(ctx, p)
	if err != nil {
		return Result{}, err
	}

	// Every objection is gathered first, so that one tool's mount is not taken for the Dockerfile's own.
	all := withCustom(settings.Custom)
	objections := map[*tool]map[*step]report.LeftAlone{}
	for _, t := range all {
		if t.reach == everyStep || s.named[t] {
			objections[t] = s.objections(t)
		}
	}

	m := mounter{survey: s, root: root, scope: scope, byKey: map[string]*Mount{}, mentioned: map[report.LeftAlone]bool{}}
	for _, st := range s.steps {
		for _, t := range all {
			if !st.isRun() || !s.reaches(t, st) || !settings.On(t.name, st.Steps[0].Stage) {
				continue
			}
			if why, ok := objections[t][st]; ok {
				m.leave(why, false)
				continue
			}
			m.offer(t, st)
		}
	}

	for _, mount := range m.result.Mounts {
		slices.Sort(mount.Lines)
	}
	return m.result, nil
}

// withCustom gives the user's own caches, after the built-in tools whose place none of them takes.
func withCustom(custom map[string]cacheconfig.Custom) []*tool {
	all := slices.Clone(tools)
	var own []*tool
	for _, name := range slices.Sorted(maps.Keys(custom)) {
		c := custom[name]
		all = slices.DeleteFunc(all, func(t *tool) bool { return t.name == name || t.servedBy(c) })

		t := &tool{name: name, path: c.Path}
		if c.Env != "" {
			t.variables = []string{c.Env}
		}
		own = append(own, t)
	}
	return append(all, own...)
}

// servedBy reports whether a custom cache already holds the tool's.
func (t *tool) servedBy(c cacheconfig.Custom) bool {
	if t.userHome == nil {
		return len(t.variables) == 1 && t.variables[0] == c.Env
	}
	return c.Env != "" && c.Env == t.userHome.variable || matches(t.home, c.Path)
}

func (s *survey) reaches(t *tool, st *step) bool {
	switch t.reach {
	case whereNamed:
		return s.named[t]
	case whereRun:
		return matches(t.runs, st.lines...)
	}
	return true
}

type mounter struct {
	survey      *survey
	root, scope string

	result    Result
	byKey     map[string]*Mount
	mentioned map[report.LeftAlone]bool
}

// leave notes why a tool was left alone. A lasting reason, such as a variable, is worth one mention for all its lines.
func (m *mounter) leave(why report.LeftAlone, lasting bool) {
	key := why
	if lasting {
		key.Line = 0
	}
	if !m.mentioned[key] {
		m.mentioned[key] = true
		m.result.LeftAlone = append(m.result.LeftAlone, why)
	}
}

// offer gives a RUN the tool's mounts, unless the RUN itself rules that out.
func (m *mounter) offer(t *tool, st *step) {
	if reason, lasting := m.survey.stepObjection(t, st); reason != "" {
		m.leave(report.LeftAlone{Tool: t.name, Line: st.Line(), Reason: reason}, lasting)
		return
	}
	if program := st.userSwitch(); program != "" {
		reason := "the step changes its user with " + program + ", which would mix the owners in a cache"
		m.leave(report.LeftAlone{Tool: "all", Line: st.Line(), Reason: reason}, false)
		return
	}

	if t.userHome != nil && t.userHome.inPlace {
		m.mountInPlace(t, st)
		return
	}
	dest := cmp.Or(t.path, path.Join(m.root, t.name))
	m.mount(t, st, t.name, dest)
	m.point(t, st, dest)
}

// mountInPlace names the first mount after the tool, and any other after its folder too.
func (m *mounter) mountInPlace(t *tool, st *step) {
	for i, folder := range t.userHome.caches {
		name := t.name
		if i > 0 {
			name += "-" + folder
		}
		m.mount(t, st, name, path.Join(t.userHome.dir(st), folder))
	}
}

func (m *mounter) mount(t *tool, st *step, name, dest string) {
	// A wheel that was built against one C library breaks another, and root must not run what another user wrote.
	parts := []string{oci.FormatPlatform(st.Op.Platform.Spec()), st.user()}
	if st.base != nil {
		parts = append(parts, st.base.Lineage)
	}

	sharing := pb.CacheSharingOpt_SHARED
	if t == apt {
		sharing = pb.CacheSharingOpt_LOCKED
	}
	if t.oneWriter {
		sharing = pb.CacheSharingOpt_PRIVATE
		parts = append(parts, m.survey.plan.File, st.Steps[0].Stage)
	}
	if st.cleans(t) {
		sharing = pb.CacheSharingOpt_PRIVATE
		parts = append(parts, st.text)
		m.leave(report.LeftAlone{Tool: t.name, Line: st.Line(), Reason: "the step cleans the cache, so it has a mount that no other step shares"}, false)
	}

	// Saved caches are found by this key, so it must stay the same from one release to the next.
	key := name + "-" + digest.FromString(strings.Join(parts, "\x00")).Encoded()[:16]
	mount := m.byKey[key]
	if mount == nil {
		cache := &pb.CacheOpt{ID: plan.OwnCache + m.scope + "/" + key, Sharing: sharing}
		mount = &Mount{Mount: report.Mount{Tool: name, User: st.user()}, Key: key, Cache: cache, tool: t}
		m.byKey[key] = mount
		m.result.Mounts = append(m.result.Mounts, mount)
	}

	mount.Nodes = append(mount.Nodes, st.Node)
	mount.Lines = append(mount.Lines, st.Line())
	st.MountCache(dest, mount.Cache)
}

// point tells a tool where its mount is.
func (m *mounter) point(t *tool, st *step, dest string) {
	// A tool that removes its cache folder could not remove the mount's root.
	folder := path.Join(dest, "cache")
	for _, name := range t.variables {
		if name != oldGypVariable || !hasNewGyp(st.base) {
			st.SetEnv(name, folder)
		}
	}
	// The order of the variables is part of the engine's cache key.
	for _, name := range slices.Sorted(maps.Keys(t.fixed)) {
		st.SetEnv(name, t.fixed[name])
	}

	switch t {
	case apt:
		st.ConfigureApt(m.root, fmt.Sprintf("Dir::Cache::archives %q;\nBinary::apt::APT::Keep-Downloaded-Packages \"true\";\n", dest+"/"))
	case maven:
		addOption(st.Op.GetExec().Meta, mavenOptions, "-Dmaven.repo.local="+folder)
	}
}

// addOption adds to a variable that holds a list of options.
func addOption(meta *pb.Meta, variable, option string) {
	at := slices.IndexFunc(meta.Env, func(pair string) bool { return strings.HasPrefix(pair, variable+"=") })
	if at < 0 {
		meta.Env = append(meta.Env, variable+"="+option)
		return
	}
	meta.Env[at] += " " + option
}

var newGyp = re(`^node-gyp\t(?:1[2-9]|[2-9]\d)\.`)

// hasNewGyp reports whether a base's own npm has a node-gyp that needs no oldGypVariable.
func hasNewGyp(base *plan.Base) bool {
	if base == nil || base.Image == nil {
		return false
	}
	f, err := base.Image.Tree().Stat("/usr/local/lib/node_modules/npm/node_modules/node-gyp/package.json")
	return err == nil && newGyp.MatchString(f.More().Digest)
}
