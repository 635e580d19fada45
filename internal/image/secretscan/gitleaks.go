package secretscan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// gitleaksFormats reads the rules that gitleaks ships, and nothing else of it. Its detector needs each file whole, obeys
// a gitleaks:allow comment that any package could carry, and skips node_modules.
func gitleaksFormats() []format {
	var config struct {
		Rules []struct {
			ID, Regex, Path string
			Entropy         float64
			Allowlists      []struct{ Regexes []string }
		}
	}
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config); err != nil {
		panic(fmt.Errorf("the rules that are compiled in: %w", err))
	}

	var formats []format
	for _, rule := range config.Rules {
		// A rule for certain paths describes a file, not a token.
		if rule.Path != "" {
			continue
		}

		f := format{kind: "a match of gitleaks' rule " + rule.ID, pattern: rule.Regex, entropy: rule.Entropy}
		for _, allowlist := range rule.Allowlists {
			f.published = append(f.published, allowlist.Regexes...)
		}
		formats = append(formats, f)
	}
	return formats
}

// unusedPrefixes are those of gitleaks' rules that are not sought.
var unusedPrefixes = []string{
	// These are generic: they match the examples in any library's manual.
	"curl", "ZXlK",
	// Base64 of small numbers starts so.
	"EAAA",
	// A public key is no secret.
	"FLWPUBK",
	// ownFormats has these, and also asks how they end.
	"-----BEGIN", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "AKIA", "ASIA",
}

func isUnused(prefix string) bool {
	return slices.ContainsFunc(unusedPrefixes, func(unused string) bool { return strings.HasPrefix(prefix, unused) })
}
