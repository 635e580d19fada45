package buildfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/consts"
	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/layerproof/layerproof/internal/limits"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/internal/yamlfile"
)

// loadCompose gives a source's services, and the variables that it uses though they are not set.
//
// compose-go opens the files of `include` and `extends` by itself. Where files must be fetched first, each one that it
// misses is fetched, and the source is loaded again.
func (r Reader) loadCompose(ctx context.Context, source Source) (*types.Project, []string, error) {
	for _, file := range source.Files {
		if err := r.fetchEnvFiles(file, source.Dir); err != nil {
			return nil, nil, err
		}
	}

	asked := map[string]bool{}
	for {
		loaded, unset, err := r.tryCompose(ctx, source)
		missed, ok := errors.AsType[*fs.PathError](err)
		if !ok || !errors.Is(missed, fs.ErrNotExist) || asked[missed.Path] {
			return loaded, unset, err
		}

		asked[missed.Path] = true
		r.Fetch(missed.Path)
		if err := r.fetchEnvFiles(missed.Path, filepath.Dir(missed.Path)); err != nil {
			return nil, nil, err
		}
	}
}

// fetchEnvFiles fetches the .env of a Compose file's folder, and of each `project_directory` that it includes.
// compose-go would not miss those, since they are optional.
func (r Reader) fetchEnvFiles(file, dir string) error {
	folders := []string{dir}
	if document, _ := yamlfile.Read(file, file); document != nil && document.Get("include") != nil {
		for _, included := range document.Get("include").Items {
			if folder := included.Get("project_directory"); folder != nil {
				folders = append(folders, filepath.Join(dir, folder.Text))
			}
		}
	}

	for _, folder := range folders {
		if r.InDagger && strings.Contains(strings.TrimPrefix(folder, dir), "$") {
			return errors.New("through Dagger, a `project_directory` cannot have a variable; write its path")
		}
		r.Fetch(filepath.Join(folder, ".env"))
	}
	return nil
}

func (r Reader) tryCompose(ctx context.Context, source Source) (loaded *types.Project, unset []string, err error) {
	// compose-go takes the types of some values on trust, before it has validated them.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a value has a form that Compose does not take: %v", cause)
		}
	}()

	details := types.ConfigDetails{WorkingDir: source.Dir}
	details.Environment, err = r.composeVariables(source.Dir)
	if err != nil {
		return nil, nil, err
	}
	for _, file := range source.Files {
		content, err := limits.ReadFile(file)
		if err != nil {
			return nil, nil, fmt.Errorf("%s cannot be read: %w", file, problem.Cause(err))
		}
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: file, Content: content})
	}

	missing := map[string]bool{}
	loaded, err = loader.LoadWithContext(ctx, details, func(opts *loader.Options) {
		// A service's env_file and label_file are for its container, and need not exist for a build.
		opts.SkipResolveEnvironment = true
		opts.SkipResolveLabels = true
		opts.Interpolate.Substitute = substituteAndNote(missing)

		opts.Profiles = distinct(strings.Split(details.Environment[consts.ComposeProfiles], ","))
		if len(source.Targets) > 0 {
			opts.Profiles = []string{"*"} // a service that is named needs no profile
		}

		name := details.Environment[consts.ComposeProjectName]
		opts.SetProjectName(cmp.Or(name, r.composeName(source.Dir)), name != "")
	})
	return loaded, slices.Sorted(maps.Keys(missing)), err
}

// composeVariables gives the environment, and what the folder's .env adds to it.
func (r Reader) composeVariables(dir string) (types.Mapping, error) {
	variables := types.NewMapping(r.Variables)
	if _, isSet := variables["PWD"]; !isSet {
		variables["PWD"] = dir
	}

	file := filepath.Join(dir, ".env")
	info, err := os.Stat(file)
	disabled := slices.Contains([]string{"1", "t", "true"}, strings.ToLower(variables[consts.ComposeDisableDefaultEnvFile]))
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() || disabled {
		return variables, nil
	}

	fromFile, err := dotenv.GetEnvFromFile(variables, []string{file})
	if err != nil {
		return nil, err
	}
	return variables.Merge(fromFile), nil
}

// envQuote matches the end of a message in which compose-go quotes a line of a .env file.
var envQuote = regexp.MustCompile(`(?s)(failed to read .*(?:in variable name|unterminated quoted value|Invalid template)).*`)

// withoutEnvValues cuts such a quote off, since it may be a secret.
func withoutEnvValues(err error) string { return envQuote.ReplaceAllString(err.Error(), "$1") }

// composeName is the name of a Compose project that gives none.
func (r Reader) composeName(dir string) string {
	name := filepath.Base(dir)
	if dir == r.Root && r.FolderName != "" {
		name = r.FolderName
	}
	return cmp.Or(loader.NormalizeProjectName(name), "app")
}

// substituteAndNote expands variables as Compose does, and notes those that have neither a value nor a default.
func substituteAndNote(unset map[string]bool) func(string, template.Mapping) (string, error) {
	replace := func(use string, mapping template.Mapping, config *template.Config) (string, error) {
		value, found, err := template.DefaultReplacementAppliedFunc(use, mapping, config)
		if !found && err == nil {
			unset[strings.Trim(use, "${}")] = true
		}
		return value, err
	}

	return func(text string, mapping template.Mapping) (string, error) {
		return template.SubstituteWithOptions(text, mapping, template.WithReplacementFunction(replace), template.WithoutLogging)
	}
}
