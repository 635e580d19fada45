package caches

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"

	"github.com/layerproof/layerproof/internal/oci"
	"github.com/layerproof/layerproof/internal/plan"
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
func Add(ctx context.Context, p *plan.Plan, settings Settings, root, scope string) (Result, error) {
	s, err := newSurvey(ctx, p)
	if err != nil {
		return Result{}, err
	}
	m := mounter{survey: s, root: root, scope: scope}
	all := slices.Clone(tools)
	for _, name := range slices.Sorted(maps.Keys(settings.Custom)) {
		all = append(all, &tool{name: name, runs: re(``)})
		if env := settings.Custom[name].Env; env != "" {
			all[len(all)-1].variables = []string{env}
		}
	}
	// Every objection is gathered first, so that one tool's mount is not taken for the Dockerfile's own.
	objections := map[*tool]map[*plan.Node]report.LeftAlone{}
	for _, t := range all {
		objections[t] = s.objections(t)
	}
	for _, n := range p.Runs() {
		for _, t := range all {
			if !settings.on(t, n.Steps[0].Stage) || t.onDemand && !t.runs.MatchString(s.all) || t.name == apt && !t.runs.MatchString(s.commands[n]) {
				continue
			}
			if why, ok := objections[t][n]; ok {
				m.leave(why)
			} else if reason := s.stepObjection(t, n); reason != "" {
				m.leave(report.LeftAlone{Tool: t.name, Line: n.Line(), Reason: reason})
			} else if command := s.userSwitch(n); command != "" {
				m.leave(report.LeftAlone{Tool: "all", Line: n.Line(), Reason: "the step changes its user with " + command + ", which would mix the owners in a cache"})
			} else {
				m.mount(t, n, settings.Custom[t.name].Path)
			}
		}
	}
	return m.Result, nil
}

type mounter struct {
	Result
	*survey
	root, scope string
}

func (m *mounter) leave(why report.LeftAlone) {
	if !slices.ContainsFunc(m.LeftAlone, func(l report.LeftAlone) bool {
		// A variable is inherited by every later step, and is worth one mention.
		return l == why || l.Tool == why.Tool && l.Reason == why.Reason && strings.HasPrefix(why.Reason, "the Dockerfile sets")
	}) {
		m.LeftAlone = append(m.LeftAlone, why)
	}
}

func (m *mounter) mount(t *tool, n *plan.Node, customPath string) {
	user := n.Op.GetExec().Meta.User
	if n.AsRoot() {
		user = "root"
	}
	// A wheel that was built against one C library breaks another, and root must not run what another user wrote.
	key, sharing := []string{oci.FormatPlatform(n.Op.Platform.Spec()), user}, pb.CacheSharingOpt_SHARED
	if base := n.Origin(); base != nil {
		key = append(key, base.Lineage)
	}
	if t.oneWriter {
		key, sharing = append(key, m.plan.File, n.Steps[0].Stage), pb.CacheSharingOpt_PRIVATE
	} else if t.name == apt {
		sharing = pb.CacheSharingOpt_LOCKED
	}
	if matches(t.cleans, m.commands[n]) {
		key, sharing = append(key, m.commands[n]), pb.CacheSharingOpt_PRIVATE
		m.leave(report.LeftAlone{Tool: t.name, Line: n.Line(), Reason: "the step cleans the cache, so it has a mount that no other step shares"})
	}
	id := t.name + "-" + digest.FromString(strings.Join(key, "\x00")).Encoded()[:16]
	at := slices.IndexFunc(m.Mounts, func(have *Mount) bool { return have.Key == id })
	if at < 0 {
		at = len(m.Mounts)
		m.Mounts = append(m.Mounts, &Mount{
			Mount: report.Mount{Tool: t.name, User: user}, Key: id, tool: t,
			Cache: &pb.CacheOpt{ID: plan.OwnCache + m.scope + "/" + id, Sharing: sharing},
		})
	}
	mount := m.Mounts[at]
	mount.Nodes, mount.Lines = append(mount.Nodes, n), append(mount.Lines, n.Line())
	slices.Sort(mount.Lines)

	dest := path.Join(m.root, t.name)
	if customPath != "" {
		dest = customPath
	}
	n.MountCache(dest, mount.Cache)
	for _, name := range t.variables {
		if name != oldGypVariable || !hasNewGyp(n.Origin()) {
			// A tool that removes its cache folder could not remove the mount's root.
			n.SetEnv(name, path.Join(dest, "cache"))
		}
	}
	for name, value := range t.fixed {
		n.SetEnv(name, value)
	}
	if t.name == apt {
		n.ConfigureApt(m.root, fmt.Sprintf("Dir::Cache::archives %q;\nBinary::apt::APT::Keep-Downloaded-Packages \"true\";\n", dest+"/"))
	}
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
