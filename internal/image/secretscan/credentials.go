package secretscan

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
)

// A credentialsFile is a tool's file that is secret when it has a certain setting, whatever the format of the value.
type credentialsFile struct {
	// paths are how the file's path ends. One that ends in a slash is a folder, and stands for all that is beneath it.
	paths []string
	// setting captures the secret. A value that starts with $ names a variable.
	setting string
	// lineStart is what stands before the setting on a line of the file, though not in a command that writes it.
	lineStart string
	// comment matches what the tool does not read.
	comment string
	// written takes the place of setting for a command that writes the file.
	written string
	// cues are words that show a text to be from such a file, when it does not name the file.
	cues []string
}

const (
	indented    = `^\s*`
	uncommented = `^[^#;\n]*`

	// quote may be escaped, as it is within a shell's string.
	quote = `\\?["']`
	// plainValue runs to the next space, or to its closing quotation mark.
	plainValue = `(?:"([^\s$"][^"\n]*)|'([^\s$'][^'\n]*)|([^\s$"']\S*))`
	// jsonValue follows the name of a field.
	jsonValue = `\\?"\s*:\s*\\?"([^"]+)`
)

var credentialsFiles = []*credentialsFile{
	// Clouds and clusters.
	{paths: []string{"/.aws/credentials", "/.aws/config"}, setting: `(?i)aws_(?:secret_access_key|session_token)\s*=\s*` + plainValue, cues: []string{"aws_se"}},
	{
		paths:   []string{"/application_default_credentials.json", "/gcloud/legacy_credentials/", "/gcloud/credentials.db", "/.codex/auth.json"},
		setting: `"(?:refresh_token|client_secret)` + jsonValue,
		cues:    []string{"refresh_token", "client_secret"},
	},
	{paths: []string{"/.kube/config"}, lineStart: indented, setting: `(?:token|password|client-key-data):\s*(\S+)`, cues: []string{"client-key-data"}},
	{paths: []string{"/credentials.tfrc.json"}, setting: `"token` + jsonValue},
	{paths: []string{"/.docker/config.json", "/containers/auth.json"}, setting: `"(?:auth|identitytoken|password)` + jsonValue, cues: []string{`"auths`}},

	// Git.
	{paths: []string{"/gh/hosts.yml"}, setting: `oauth_token:\s*(\S+)`, cues: []string{"oauth_token"}},
	{
		paths:   []string{"/.git/config", "/.git/modules/", "/git/config", "gitconfig", "/.git-credentials", "/git/credentials"},
		setting: urlPassword + `|(?i:extraheader\s*=\s*"?(?:authorization:\s*\w+|[\w-]*token:) +)([^\s$]\S*)`,
		cues:    []string{"extraheader", "extraHeader"},
	},

	// Package managers.
	{paths: []string{"/pip.conf", "/uv.toml", "/.condarc", "/apt/sources.list", "/apt/sources.list.d/", "/apt/apt.conf.d/"}, setting: urlPassword},
	{
		paths:   []string{"/.netrc", "/apt/auth.conf", "/apt/auth.conf.d/"},
		setting: `(?:\b|\\n)password\s+([^\s$]\S*)`,
		cues:    []string{"machine "},
	},
	{paths: []string{"npmrc"}, lineStart: uncommented, setting: `_(?:auth|authToken|password)\s*=\s*` + plainValue, cues: []string{"_auth", ":_password"}},
	{paths: []string{"/.yarnrc"}, lineStart: uncommented, setting: `_(?:auth|authToken|password)(?:` + quote + `)?\s+` + plainValue},
	{paths: []string{"/.yarnrc.yml"}, lineStart: uncommented, setting: `npmAuth(?:Token|Ident)"?:[ \t]*` + plainValue, cues: []string{"npmAuth"}},
	{paths: []string{"/.pypirc"}, lineStart: indented, setting: `password\s*[=:]\s*` + plainValue, cues: []string{"[pypi]"}},
	{
		// Maven's own settings.xml has passwords in its comments. One in braces is encrypted.
		paths:   []string{"/settings.xml"},
		setting: `<(?:password|passphrase)>\s*([^\s<${][^<]*)`,
		comment: `(?s)<!--.*?-->`,
		cues:    []string{"<password>", "<passphrase>"},
	},
	{paths: []string{"/.gradle/gradle.properties"}, lineStart: uncommented, setting: `(?i)(?:password|token|secret)[ \t]*[=:][ \t]*` + plainValue},
	{paths: []string{"/credentials.toml", "cargo/credentials"}, lineStart: indented, setting: `token\s*=\s*` + plainValue},
	{paths: []string{"/.gem/credentials", "/gem/credentials"}, lineStart: uncommented, setting: `: +([\w-]{16,})`},
	{paths: []string{"composer/auth.json"}, setting: `"(?:password|token|github\.com|gitlab\.com)` + jsonValue},
	{
		paths:   []string{"/NuGet.Config", "/NuGet.config", "/nuget.config"},
		setting: `ClearTextPassword\\?"\s+value=\\?"([^"%$][^"]*)`,
		comment: `(?s)<!--.*?-->`,
		cues:    []string{"ClearTextPassword"},
	},

	// Databases, and files that are nothing but a token.
	{paths: []string{"/.pgpass"}, setting: `^[^#\n]*:[^\s:]+$`, written: `(?:[^\s:]+:){4}(\S+)`},
	{paths: []string{"/.my.cnf"}, lineStart: indented, setting: `password[ \t]*=[ \t]*` + plainValue},
	{
		paths:   []string{".token", "/.vault-token"},
		setting: `\A\s*[\w+/=.-]{16,}\s*\z`,
		written: `([\w+/=.-]{16,})(?:\\n)?["']?\s*>+\s*\S*[.-]token\b|[.-]token(?:\s+<<\S+)?\s+([\w+/=.-]{16,})`,
	},
}

// credentialsFileAt gives nil for a path that is no such file's.
func credentialsFileAt(path string) *credentialsFile {
	for _, file := range credentialsFiles {
		for _, known := range file.paths {
			if strings.HasSuffix(path, known) || strings.HasSuffix(known, "/") && strings.Contains(path, known) {
				return file
			}
		}
	}
	return nil
}

func (f *credentialsFile) holdsSecret(content []byte) bool {
	if f.comment != "" {
		content = compiled(f.comment).ReplaceAll(content, nil)
	}
	return compiled(`(?m)` + f.lineStart + `(?:` + f.setting + `)`).Match(content)
}

// credentialsIn gives the secrets in a text that writes a credentials file or prints one.
func credentialsIn(text string) []span {
	var spans []span
	for _, file := range credentialsFiles {
		if containsAny(text, file.cues...) || file.isNamedIn(text) {
			spans = append(spans, groupsIn(text, compiled(cmp.Or(file.written, file.setting)), "")...)
		}
	}
	return spans
}

func (f *credentialsFile) isNamedIn(text string) bool {
	for _, path := range f.paths {
		// A command may give the path relative to its folder.
		if strings.Contains(text, strings.Trim(path, "/")) {
			return true
		}
	}
	return false
}

var compiledPatterns sync.Map

// compiled spares each start of the program the patterns of files that it never meets.
func compiled(pattern string) *regexp.Regexp {
	known, ok := compiledPatterns.Load(pattern)
	if !ok {
		known, _ = compiledPatterns.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	return known.(*regexp.Regexp)
}
