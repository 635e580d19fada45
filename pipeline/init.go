package pipeline

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/project"
	"github.com/layerproof/layerproof/internal/project/scaffold"
	"github.com/layerproof/layerproof/report"
)

// Drafted is what InitProject wrote.
type Drafted struct {
	// File is the path of the project file.
	File string
	// Contract is the path of the first contract. It is empty if each image has a contract already.
	Contract string
	// Decisions are the lines of the project file at which the user has to decide something.
	Decisions []report.Problem
}

// InitProject writes a project file for the Compose files, bake files and Dockerfiles beneath its folder, and beside it a
// first contract: no caches, no secrets, few hidden bytes. It never overwrites a file.
func InitProject(ctx context.Context, opts Options) (*Drafted, error) {
	file := projectFileToWrite(opts)
	contract := filepath.Join(filepath.Dir(file), scaffold.FirstContractFile)

	draft, err := writeProject(ctx, opts, file, scaffold.FirstContractFile)
	if err != nil {
		return nil, err
	}

	drafted := &Drafted{File: file, Decisions: draft.Decisions}
	if _, err := os.Lstat(contract); err == nil || !draft.UsesContract {
		return drafted, nil
	}

	err = workspace.WriteDraft(contract, func() ([]byte, error) { return []byte(scaffold.FirstContract), nil })
	if err != nil {
		return nil, errors.Join(err, os.Remove(file)) // it names a contract that is not there
	}
	drafted.Contract = contract
	return drafted, nil
}

// Init is InitProject without the first contract. It gives the path of the project file.
func Init(ctx context.Context, opts Options) (string, error) {
	file := projectFileToWrite(opts)
	_, err := writeProject(ctx, opts, file, "")
	return file, err
}

func projectFileToWrite(opts Options) string {
	env := opts.environment()
	file := env.Path(cmp.Or(opts.File, "."))

	env.Source.File(file)
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return filepath.Join(file, project.DefaultFile)
	}
	return file
}

func writeProject(ctx context.Context, opts Options, file, contract string) (draft *scaffold.Draft, err error) {
	env := opts.environment()
	dir := filepath.Dir(file)

	// Any file may be one that a Dockerfile copies.
	env.Source.Paths(dir, nil, []string{"**/.git/*", "**/node_modules/*/*"})
	if err := env.Source.Err(); err != nil {
		return nil, err
	}

	how := scaffold.Options{File: file, Contract: contract, Loader: env.ProjectLoader()}
	if env.ProjectName != nil {
		how.Name = env.ProjectName(dir)
	}

	err = workspace.WriteDraft(file, func() ([]byte, error) {
		draft, err = scaffold.Project(ctx, how)
		if err != nil {
			return nil, err
		}
		return draft.Text, nil
	})
	return draft, err
}

// DraftContract writes a short contract that an IMAGE meets today. It never overwrites a file.
func DraftContract(ctx context.Context, ref, file string, opts Options) error {
	return workspace.WriteDraft(opts.environment().Path(file), func() ([]byte, error) {
		return withWorkspace(ctx, opts, func(ws *workspace.Workspace) ([]byte, error) {
			img, err := scanImage(ctx, ws, ref)
			if err != nil {
				return nil, err
			}
			return scaffold.Contract(ctx, img)
		})
	})
}
