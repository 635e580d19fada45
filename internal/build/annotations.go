package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/layerproof/layerproof/internal/build/checkout"
	"github.com/layerproof/layerproof/internal/build/workspace"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/internal/plan"
	"github.com/layerproof/layerproof/internal/problem"
	"github.com/layerproof/layerproof/report"
)

// levels matches what buildx and docker/metadata-action put in front of an annotation, after any name of an image.
var levels = regexp.MustCompile(`^([^:=]+:)?(?:manifest|index)(?:,(?:manifest|index))*:`)

// parseAnnotations reads --annotation. A level is dropped, since each annotation goes on the manifests and on their index.
func parseAnnotations(env *workspace.Environment, given, images []string) (assignments, error) {
	var plain []string
	for _, text := range given {
		scope, rest, _ := strings.Cut(text, ":")
		isForImage := slices.Contains(images, scope) && !levels.MatchString(rest) // an image may be called index
		if !isForImage {
			text = levels.ReplaceAllString(text, "$1")
		}
		plain = append(plain, text)
	}

	all, err := parseAssignments(env, "--annotation", plain, images)
	problems := problem.Of(err)
	for _, annotations := range all {
		for key := range annotations {
			if oci.IsOwnAnnotation(key) {
				problems.Add(fmt.Errorf("--annotation %s: Layerproof sets that one from the build itself; leave it out", key))
			}
		}
	}
	return all, problems.Err()
}

// readCheckout notes where the project's files come from. A project need not be in git, unless annotations are to say so.
func (p *Project) readCheckout(ctx context.Context) error {
	var unknown error
	if given := p.ws.Env.Checkout; given != nil {
		p.checkout = *given
		p.checkout.Repository = checkout.PublicAddress(given.Repository)
	} else {
		p.checkout, unknown = checkout.Read(ctx, p.Spec.Dir, p.ws.Options.Out)
	}
	if p.checkout.Run == "" {
		p.checkout.Workflow, p.checkout.Run = checkout.WorkflowRun(p.ws.Env.Getenv)
	}

	if !p.opts.SourceAnnotations || p.checkout.Commit != "" && p.checkout.Repository != "" {
		return nil
	}
	return fmt.Errorf("--source-annotations needs a commit of the project and the address of its remote `origin` (%w); give the values with --annotation",
		cmp.Or(unknown, errNoRemote))
}

var errNoRemote = errors.New("one of them is not known")

// knownCheckout gives nil if nothing is known.
func (p *Project) knownCheckout() *report.Checkout {
	if p.checkout == (report.Checkout{}) {
		return nil
	}
	return new(p.checkout)
}

// manifestAnnotations gives all annotations of a target. Those that were given outrank those of --source-annotations.
func (p *Project) manifestAnnotations(t *Target, pl *plan.Plan) map[string]string {
	var source map[string]string
	if p.opts.SourceAnnotations {
		revision := p.checkout.Commit
		if dirty := p.checkout.Dirty; dirty != nil && *dirty {
			revision += "-dirty" // as buildx marks it
		}
		source = map[string]string{ocispec.AnnotationSource: p.checkout.Repository, ocispec.AnnotationRevision: revision}
	}
	return merge(source, p.givenAnnotations(t), p.baseAnnotations(t, pl))
}

// givenAnnotations are those of --annotation, and of the bake file that a target comes from.
func (p *Project) givenAnnotations(t *Target) map[string]string {
	return p.annotations.forImage(t.Name, t.Spec.Imported.Annotations)
}
