// Package builtin lets a static program stand in for the helper. The Dagger module imports it, since it has no way
// to compile or fetch another binary. Started under the helper's name, the program does the helper's work and exits
// before its main package is initialised, which would need a Dagger session.
package builtin

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/moby/buildkit/solver/pb"

	"github.com/layerproof/layerproof/internal/engine/dagger/cacheservice"
	"github.com/layerproof/layerproof/internal/engine/dagger/foldertar"
	"github.com/layerproof/layerproof/internal/engine/dagger/install"
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/fileop"
)

func init() {
	if path.Base(os.Args[0]) == helper.Name {
		os.Exit(run(os.Args[1:]))
	}
}

// run has the helper's verbs, and those that only Dagger needs, which use more than the standard library.
func run(args []string) int {
	if len(args) == 0 {
		return helper.Main(args)
	}

	switch verb := args[0]; {
	case verb == cacheservice.Verb && len(args) == 1:
		log.Print(cacheservice.Main())
		return 1
	case verb == install.Verb && len(args) == 2:
		return exitCode(install.Into(args[1]))
	case verb == foldertar.Verb && len(args) == 3:
		return exitCode(foldertar.Pack(context.Background(), args[1], args[2]))
	case verb == fileop.VerbApply, verb == fileop.VerbMerge:
		return runFileStep(verb)
	default:
		return helper.Main(args)
	}
}

// exitCode prints an error, if there is one.
func exitCode(err error) int {
	if err == nil {
		return 0
	}

	fmt.Fprintln(os.Stderr, err)
	return 1
}

// runFileStep ends with a trailer as a RUN does, since that is how a step that ran is told from a cached one.
func runFileStep(verb string) int {
	trailer := helper.Trailer{Exit: exitCode(changeFiles(verb))}
	trailer.Ended = time.Now()
	fmt.Fprint(os.Stderr, trailer)
	return trailer.Exit
}

func changeFiles(verb string) error {
	syscall.Umask(0)
	if verb == fileop.VerbMerge {
		return fileop.Merge(context.Background(), fileop.Input(1), fileop.Target)
	}

	data, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, os.Stdin))
	if err != nil {
		return err
	}
	var op pb.FileOp
	if err := op.UnmarshalVT(data); err != nil {
		return err
	}

	return fileop.Apply(context.Background(), &op, fileop.Target, fileop.Input)
}
