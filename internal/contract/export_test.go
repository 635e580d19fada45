package contract

// MatcherKeys are the matchers of json and yaml, which the schema does not list, since any value may stand there.
var MatcherKeys = matcherKeys

// KindsWithoutEngine lists the kinds that are no probes.
func KindsWithoutEngine() []string {
	var names []string
	for name, create := range kinds {
		if !(&check{kind: create()}).isProbe() {
			names = append(names, name)
		}
	}
	return names
}

// ParseWith is Parse with variables.
var ParseWith = parse
