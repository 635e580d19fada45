package module_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/app/module"
	"github.com/layerproof/layerproof/internal/image/oci"
	"github.com/layerproof/layerproof/report"
)

func TestABrokenContractIsToldFromAJobThatCouldNotBeDone(t *testing.T) {
	passing := report.Image{Name: "base", Platform: "linux/amd64", Status: report.Pass, Checks: []report.Check{{Status: report.Pass}}}
	broken := report.Image{Name: "web", Platform: "linux/amd64", Status: report.Fail, Checks: []report.Check{{
		Name: "absent /tmp/*", File: "contract.yaml", Line: 3, Status: report.Fail, More: 2,
		Findings: []report.Finding{{Path: "/tmp/a", Expected: "nothing", Found: "a file"}, {Path: "/tmp/b"}},
	}}}
	unbuilt := report.Image{Name: "api", Platform: "linux/arm64", Status: report.Error,
		Error: &report.Problem{File: "Dockerfile", Line: 2, Message: "the step failed\nwith 1"}}
	unjudged := report.Image{Name: "db", Platform: "linux/amd64", Status: report.Error,
		Checks: []report.Check{{Name: "run", File: "db.yaml", Line: 5, Status: report.Error, Error: "no engine"}}}

	run := &report.Run{Images: []report.Image{passing}}
	assert.Equal(t, report.Pass, module.Status(run))
	assert.Empty(t, module.Failures(run))
	require.NoError(t, module.Assert(module.Status(run), "summary"))

	run.Images = append(run.Images, broken)
	assert.Equal(t, report.Fail, module.Status(run))
	assert.Empty(t, module.Problems(run))
	require.EqualError(t, module.Assert(module.Status(run), "summary"), "what was checked does not hold\nsummary")

	run.Images = append(run.Images, unbuilt, unjudged)
	run.Errors = []report.Problem{{Message: "the disk is full"}}
	assert.Equal(t, report.Error, module.Status(run))
	assert.Len(t, module.Problems(run), 3)
	require.EqualError(t, module.Assert(module.Status(run), "summary"), "the job could not be done\nsummary")
	assert.Equal(t, []string{
		"the disk is full",
		"web linux/amd64: contract.yaml:3: absent /tmp/*: /tmp/a: expected nothing, found a file (and 3 more)",
		"api linux/arm64: Dockerfile:2: the step failed with 1",
		"db linux/amd64: db.yaml:5: run: no engine",
	}, module.Failures(run))

	assert.Error(t, module.Assert("", "a result that has no verdict"))
}

func TestAnImageIsFoundByNameAndPlatform(t *testing.T) {
	native := oci.FormatPlatform(oci.HostPlatform())
	targets := []module.Target{{"base", "linux/s390x"}, {"base", "linux/riscv64"}, {"web", "linux/s390x"}, {"web", native}}

	for want, index := range map[module.Target]int{{Name: "web"}: 3, {Name: "base"}: 0, {"base", "linux/riscv64"}: 1} {
		found, err := module.FindTarget(targets, want)
		require.NoError(t, err)
		assert.Equal(t, index, found, want)
	}

	found, err := module.FindTarget(targets[2:], module.Target{})
	require.NoError(t, err)
	assert.Equal(t, 1, found, "the only image needs no name")

	for want, message := range map[module.Target]string{
		{}:                        "say which image with --name (expected one of: base, web)",
		{Name: "wbe"}:             `the run has no image "wbe" (did you mean "web"?)`,
		{"base", "linux/ppc64le"}: "the run has base for linux/s390x, linux/riscv64, and not for linux/ppc64le",
	} {
		_, err := module.FindTarget(targets, want)
		assert.EqualError(t, err, message)
	}
}
