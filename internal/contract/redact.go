package contract

import (
	"slices"
	"strings"

	"github.com/layerproof/layerproof/internal/image/secretscan"
	"github.com/layerproof/layerproof/report"
)

// hideVariables takes the values of an image's secret variables out of what its checks quote. A probe has those
// variables, and may print a value without its name.
func hideVariables(results []report.Check, env []string) {
	values := secretscan.SecretValues(env)
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) }) // one may start with another

	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, "***")
	}
	hide := strings.NewReplacer(pairs...).Replace

	for i := range results {
		result := &results[i]
		result.Name = hide(result.Name)
		result.Error = hide(result.Error)
		result.Evidence = hide(result.Evidence)

		for j := range result.Findings {
			finding := &result.Findings[j]
			finding.Expected = hide(finding.Expected)
			finding.Found = hide(finding.Found)
			finding.Output = hide(finding.Output)
		}
	}
}
