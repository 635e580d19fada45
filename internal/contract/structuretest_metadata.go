package contract

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

type metadataTest struct {
	Env        []pair   `yaml:"envVars"`
	Unbound    []pair   `yaml:"unboundEnvVars"`
	Labels     []pair   `yaml:"labels"`
	Exposed    []string `yaml:"exposedPorts"`
	Unexposed  []string `yaml:"unexposedPorts"`
	Volumes    []string `yaml:"volumes"`
	Unmounted  []string `yaml:"unmountedVolumes"`
	Entrypoint *argv    `yaml:"entrypoint"`
	Cmd        *argv    `yaml:"cmd"`
	Workdir    string   `yaml:"workdir"`
	User       string   `yaml:"user"`

	// These are the first two by the names that they had until 2022.
	OldEnv     []pair `yaml:"env"`
	OldUnbound []pair `yaml:"unboundEnv"`
}

func (*metadataTest) subject() string { return "" }

func (t *metadataTest) empty() bool {
	pairs := slices.Concat(t.Env, t.OldEnv, t.Unbound, t.OldUnbound, t.Labels)
	texts := slices.Concat(t.Exposed, t.Unexposed, t.Volumes, t.Unmounted)
	return len(pairs)+len(texts) == 0 && t.Entrypoint == nil && t.Cmd == nil && t.Workdir == "" && t.User == ""
}

var testedPort = regexp.MustCompile(`^[1-9]\d*(?:-\d+)?(?:/(?:tcp|udp|sctp))?$`)

// Validate refuses to forbid what no image can have.
func (t *metadataTest) Validate() error {
	for _, port := range t.Unexposed {
		if !testedPort.MatchString(port) {
			return fmt.Errorf("unexposedPorts: %q is not one port; write it like \"8080\"", port)
		}
	}

	for _, volume := range t.Unmounted {
		if err := new(pattern).UnmarshalText([]byte(volume)); err != nil {
			return fmt.Errorf("unmountedVolumes: %w", err)
		}
	}

	for _, variable := range slices.Concat(t.Unbound, t.OldUnbound) {
		if err := checkName(variable.Key); err != nil {
			return fmt.Errorf("unboundEnvVars: %w", err)
		}
		if strings.ContainsAny(variable.Key, "=*") {
			return fmt.Errorf("unboundEnvVars: %q is not a variable's name; give the name alone", variable.Key)
		}
	}
	return nil
}

func (t *metadataTest) evaluate(e *evaluation) error {
	e.saw("the config read")
	have := e.Image.OCI().Config.Config

	t.testPorts(e, slices.Collect(maps.Keys(have.ExposedPorts)))
	testMembers(e, "volume", cleanPaths(slices.Collect(maps.Keys(have.Volumes))), cleanPaths(t.Volumes), cleanPaths(t.Unmounted))

	for _, variable := range slices.Concat(t.Unbound, t.OldUnbound) {
		if _, isSet := e.Image.Env(variable.Key); isSet {
			e.miss("", "no variable "+variable.Key, "it set")
		} else {
			e.saw("no variable %s", variable.Key)
		}
	}

	var c configCheck
	c.wantStart(t.User, t.Workdir, t.Entrypoint, t.Cmd)
	c.Want.Env = settings(slices.Concat(t.Env, t.OldEnv))
	c.Want.Labels = settings(t.Labels)
	return c.evaluate(e)
}

// testPorts compares numbers, as that tool does. A port that must be exposed may also name its protocol.
func (t *metadataTest) testPorts(e *evaluation, exposed []string) {
	testMembers(e, "port", portNumbers(exposed), portNumbers(t.Exposed), portNumbers(t.Unexposed))

	for _, port := range t.Exposed {
		number, protocol, named := strings.Cut(port, "/")
		isExposed := slices.Contains(exposed, port) || protocol == "tcp" && slices.Contains(exposed, number)
		if named && !isExposed && slices.Contains(portNumbers(exposed), number) {
			e.miss("", "the port "+port, set(exposed))
		}
	}
}

func testMembers(e *evaluation, what string, have, wanted, unwanted []string) {
	if len(wanted)+len(unwanted) > 0 {
		e.saw("%ss %s", what, set(have))
	}

	for _, item := range wanted {
		if !slices.Contains(have, item) {
			e.miss("", "the "+what+" "+item, set(have))
		}
	}
	for _, item := range unwanted {
		if slices.Contains(have, item) {
			e.miss("", "no "+what+" "+item, set(have))
		}
	}
}

func portNumbers(ports []string) []string {
	numbers := make([]string, len(ports))
	for i, port := range ports {
		numbers[i], _, _ = strings.Cut(port, "/")
	}
	return numbers
}

func cleanPaths(paths []string) []string {
	clean := make([]string, len(paths))
	for i, p := range paths {
		clean[i] = path.Clean(p)
	}
	return clean
}

func settings(pairs []pair) map[string]setting {
	all := map[string]setting{}
	for _, p := range pairs {
		// A key may be listed again, with another rule.
		rules := cmp.Or(all[p.Key].rules, &textRules{})
		switch {
		case p.IsRegex:
			rules.Matches = append(rules.Matches, regex{regexp.MustCompile(p.Value)})
		case rules.Equals == nil:
			rules.wantText(p.Value)
		default:
			rules.Matches = append(rules.Matches, regex{regexp.MustCompile("^" + regexp.QuoteMeta(p.Value) + "$")})
		}
		all[p.Key] = setting{rules}
	}
	return all
}
