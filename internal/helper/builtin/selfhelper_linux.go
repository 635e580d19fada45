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
	"github.com/layerproof/layerproof/internal/helper"
	"github.com/layerproof/layerproof/internal/helper/fileop"
)

func init() {
	if path.Base(os.Args[0]) != helper.Name {
		return
	}
	if len(os.Args) == 2 && os.Args[1] == cacheservice.Verb {
		log.Fatal(cacheservice.Main())
	}
	if len(os.Args) < 2 || os.Args[1] != fileop.VerbApply && os.Args[1] != fileop.VerbMerge {
		os.Exit(helper.Main(os.Args[1:]))
	}
	var trailer helper.Trailer
	if err := changeFiles(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		trailer.Exit = 1
	}
	trailer.Ended = time.Now()
	fmt.Fprint(os.Stderr, trailer)
	os.Exit(trailer.Exit)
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
