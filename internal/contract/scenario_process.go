package contract

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/account"
	"github.com/layerproof/layerproof/internal/image/index"
	"github.com/layerproof/layerproof/internal/units"
)

type processStep struct {
	Name         bareName       `yaml:"process,required" doc:"The name that ps shows, or the file name of the first argument."`
	Count        *interval[int] `yaml:"count" doc:"How many must be running: a number, or {min, max}. The default is at least one."`
	User         oneOf[owner]   `yaml:"user" doc:"user:group, user or :group. The real, effective and saved ids of each must all be these."`
	Capabilities []capability   `yaml:"capabilities" doc:"The exact capabilities that each is permitted. [] stands for none."`
}

func (p *processStep) Validate() error {
	name := string(p.Name)
	switch {
	case strings.Contains(name, "/"):
		return fmt.Errorf("a process is found by its name, not by a path; write %s", path.Base(name))
	case index.IsGlob(name):
		return fmt.Errorf("%q is a pattern, and a process is found by its exact name; give that", name)
	case slices.Contains(p.Capabilities, allCapabilities):
		return errors.New("capabilities must be listed by name")
	}

	if p.Count == nil {
		p.Count = &interval[int]{bounds[int]{Min: new(1)}}
	}

	hasRules := p.User != nil || p.Capabilities != nil
	switch limits := p.Count.bounds; {
	case limits.Min != nil && *limits.Min < 0, limits.Max != nil && *limits.Max < 0:
		return errors.New("a count cannot be below 0")
	case hasRules && limits.Max != nil && *limits.Max == 0:
		return errors.New("with a count of 0, no process is held to `user` or `capabilities`; remove them")
	case limits.Max == nil && *limits.Min == 0:
		return errors.New("the step would pass with any number of processes, and with none; give `max`, or a `min` above 0")
	}
	return nil
}

func (p *processStep) action(e *evaluation, _ *scenarioCheck) (action, error) {
	return action{
		Action:  helper.Action{Processes: true},
		goal:    "a running container to look for " + string(p.Name) + " in",
		inspect: func(o helper.Outcome) error { return p.judge(e, o) },
	}, nil
}

// matches knows that the kernel cuts a name short.
func (p *processStep) matches(info helper.ProcessInfo) bool {
	const longestName = 15
	name := string(p.Name)
	return info.Name == name[:min(len(name), longestName)] || path.Base(info.Program) == name
}

func (p *processStep) judge(e *evaluation, o helper.Outcome) error {
	var names []string
	var matched []helper.ProcessInfo
	for _, info := range o.Processes {
		names = append(names, info.Name)
		if p.matches(info) {
			matched = append(matched, info)
		}
	}
	e.saw("%d of %s running named %s", len(matched), units.Count(len(names), "program"), p.Name)

	if bound := p.Count.unmet(len(matched)); bound != "" {
		if limits := p.Count.bounds; limits.Min == limits.Max {
			bound = fmt.Sprint("exactly ", *limits.Min)
		}
		found := fmt.Sprintf("%d, among %s", len(matched), list(names))
		e.miss("", fmt.Sprintf("%s named %s", bound, p.Name), found)
	}

	runsAsUser, err := p.userTest(account.Parse(o.Passwd, o.Group))
	if err != nil {
		return err
	}
	for _, info := range matched {
		which := fmt.Sprintf("%s (pid %d)", p.Name, info.PID)
		if !runsAsUser(info) {
			e.miss(which, "it to run as "+p.User.String(), describeIDs(info))
		}
		if want := namedCapabilities(p.Capabilities); p.Capabilities != nil && info.Permitted != want {
			e.miss(which, "capabilities ["+list(want.Names())+"]", "["+list(info.Permitted.Names())+"]")
		}
	}
	return nil
}

// userTest asks for all three ids, since a process that has kept one of root's can become root again.
func (p *processStep) userTest(db account.DB) (func(helper.ProcessInfo) bool, error) {
	identities := map[owner]account.Identity{}
	for _, o := range p.User {
		id, err := db.Resolve(string(o))
		if err != nil {
			return nil, fmt.Errorf("%w; correct the user, or give a number", err)
		}
		identities[o] = id
	}

	return func(info helper.ProcessInfo) bool {
		return p.User.allows(func(o owner) bool {
			user, group, _ := strings.Cut(string(o), ":")
			uid, gid := identities[o].UID, identities[o].GID
			return (user == "" || info.UIDs == [3]uint32{uid, uid, uid}) && (group == "" || info.GIDs == [3]uint32{gid, gid, gid})
		})
	}, nil
}

func describeIDs(info helper.ProcessInfo) string {
	var ids [3]string
	for i := range ids {
		ids[i] = fmt.Sprintf("%d:%d", info.UIDs[i], info.GIDs[i])
	}
	if ids[0] == ids[1] && ids[1] == ids[2] {
		return ids[0]
	}
	return fmt.Sprintf("real %s, effective %s, saved %s", ids[0], ids[1], ids[2])
}
