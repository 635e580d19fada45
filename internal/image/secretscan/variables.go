package secretscan

import "strings"

// SecretValues gives the values of those NAME=VALUE variables that hold a secret and nothing else. A program can print
// such a value without its name, and then Redact alone would not know it.
func SecretValues(variables []string) []string {
	var values []string
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if isSecretSetting(name, value) {
			values = append(values, value)
		}
	}
	return values
}
