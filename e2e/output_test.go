package e2e_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/report"
)

func TestARunNeverRemovesItsInput(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, copiesEverything+`
-- next.yaml --
version: 1
images:
  next: {dockerfile: next}
-- next --
FROM first
`)
	p.run(0)
	first := read(t, p.archive("app"))
	replace := "--replace=first=" + p.archive("app")

	p.run(0, "--file=next.yaml", replace)
	p.run(2, "--file=mistyped.yaml", replace)
	assert.Contains(t, p.run(2, replace).printed, "its images/app.tar is an input of this command, which would replace it")
	assert.Equal(t, first, read(t, p.archive("app")))
}

func TestAUsersReportIsNotOverwritten(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, copiesEverything+"-- ../out/junit.xml --\ntheirs\n")

	assert.Contains(t, p.exits(2, p.do("run")).stderr, "it has a junit.xml that Layerproof did not write")
	assert.Equal(t, "junit.xml\n", p.must("ls", "-A", p.out))

	// Their test runner writes over ours.
	p.must("rm", "../out/junit.xml")
	p.run(0)
	p.put("../out/junit.xml", "theirs")
	p.exits(2, p.do("run"))
	assert.Equal(t, "theirs", read(t, p.out, "junit.xml"))
	assert.NoFileExists(t, filepath.Join(p.out, "report.json"))
}

func TestNoStaleVerdictSurvivesAFailure(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, copiesEverything)
	layerproof := func(exit int, args ...string) {
		t.Helper()
		p.exits(exit, p.exec("layerproof", append(args, "-o", p.out)...))
	}

	for _, mistake := range []string{"--attach=missing.json", "--from=missing"} {
		p.run(0)
		layerproof(2, "publish", mistake)
		assert.False(t, decode[report.Run](t, read(t, p.out, "report.json")).Passed, mistake)
		assert.True(t, decode[report.Run](t, read(t, p.out, "previous/report.json")).Passed, mistake)
	}

	for _, command := range [][]string{{"repro"}, {"prune", p.archive("app")}, {"size", p.archive("app")}, {"compare", ".", "--runs=1"}} {
		verdict := filepath.Join(p.out, command[0]+".json")
		layerproof(0, command...)
		require.FileExists(t, verdict)

		layerproof(2, append(command, "--platform=nonsense")...)
		assert.NoFileExists(t, verdict)
	}
}

func TestAFullOutputDiskIsNotBlamedOnTheCache(t *testing.T) {
	t.Parallel()
	p := commandLineProject(t, copiesEverything)
	p.must("sh", "-c", "head -c 2000000 /dev/urandom > large")

	disk := t.TempDir()
	p.must("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk)
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	p.out = filepath.Join(disk, "out")

	printed := p.run(2).printed
	assert.Contains(t, printed, "no space left on device; free some space on the disk that holds "+p.out)
	assert.NotContains(t, printed, "cache clear")
}
