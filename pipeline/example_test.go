package pipeline_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/layerproof/layerproof/pipeline"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// folderWith writes some files, and image.tar, whose second layer deletes the cache that its first one wrote.
func folderWith(files map[string]string) string {
	dir := must(os.MkdirTemp("", "example"))
	img := must(mutate.AppendLayers(empty.Image,
		must(crane.Layer(map[string][]byte{"app/main.js": make([]byte, 300), "root/.npm/blob": make([]byte, 5000)})),
		must(crane.Layer(map[string][]byte{"root/.wh..npm": nil}))))
	must(0, crane.Save(img, "app:1", filepath.Join(dir, "image.tar")))
	for name, content := range files {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func ExampleSize() {
	dir := folderWith(nil)
	defer os.RemoveAll(dir)

	size := must(pipeline.Size(context.Background(), filepath.Join(dir, "image.tar"), pipeline.SizeOptions{}))
	fmt.Println(size.Visible, "bytes are visible, and", size.Hidden, "are hidden in", size.HiddenIn[0].Path)
	// Output: 300 bytes are visible, and 5000 are hidden in /root/.npm
}

func ExampleCheck() {
	dir := folderWith(map[string]string{"contract.yaml": "{version: 1, checks: [{absent: /root/.npm}]}"})
	defer os.RemoveAll(dir)

	run := must(pipeline.Check(context.Background(), filepath.Join(dir, "image.tar"), filepath.Join(dir, "contract.yaml"), pipeline.Options{}))
	finding := run.Images[0].Checks[0].Findings[0]
	fmt.Println(run.Status(), finding.Path, "came in layer", finding.Origin.Layer, "and went in layer", finding.HiddenBy.Layer)
	// Output: fail /root/.npm came in layer 1 and went in layer 2
}

// Run takes the same options, and needs an engine.
func ExamplePlan() {
	dir := folderWith(map[string]string{"Dockerfile": "FROM scratch\nCOPY image.tar /\nRUN [\"/install\"]\n"})
	defer os.RemoveAll(dir)

	plan := must(pipeline.Plan(context.Background(), pipeline.Options{File: dir, CacheDir: filepath.Join(dir, "cache")}))
	for _, step := range plan.Images[0].Steps {
		fmt.Println(step.Line, step.Instruction)
	}
	// Output:
	// 2 COPY image.tar /
	// 3 RUN ["/install"]
}
