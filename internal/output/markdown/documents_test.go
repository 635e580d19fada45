package markdown_test

import "github.com/layerproof/layerproof/report"

// The documents take every name from a function, so that one test can make all of them hostile.

func asIs(text string) string { return text }

func brokenCheck(s func(string) string) report.Check {
	return report.Check{Name: s("no cache"), Status: report.Fail, File: s("contract.yaml"), Line: 7, More: 2, Findings: []report.Finding{{
		Path: s("/root/.npm"), Expected: s("nothing"), Found: s("a folder"), Output: s("listing"),
		Origin: &report.Origin{Layer: 2, File: s("Dockerfile"), Line: 3, Instruction: s("RUN npm ci")},
	}}}
}

func sampleUpdate(s func(string) string) *report.Update {
	unchanged := new(int64(600))
	return &report.Update{
		Since: s("registry.example/app:1"), Bytes: 900, ChainBytes: 1000, Unchanged: unchanged,
		Lines:    []report.UpdateLine{{Origin: report.Origin{File: s("Dockerfile"), Line: 3, Instruction: s("RUN npm ci")}, Bytes: 900, Unchanged: unchanged}},
		Packages: []report.UpdatePackage{{Ecosystem: s("npm"), Name: s("zod"), Version: s("4.1.0"), Bytes: 800, Unchanged: unchanged}},
	}
}

func sampleRun(s func(string) string) *report.Run {
	why := report.Why{Text: s("package.json changed")}
	return &report.Run{
		Causes:    []report.Cause{{Why: why, Image: s("app"), Line: 3, Instruction: s("RUN npm ci"), Steps: 1, Advice: []string{s("move it")}}},
		Chain:     []report.ChainLink{{Kind: s("seal"), Image: s("app"), Seconds: 1}, {Image: s("app"), File: s("Dockerfile"), Instruction: s("RUN npm ci"), Seconds: 11}},
		Project:   s("agents"),
		Errors:    []report.Problem{{File: s("layerproof.yaml"), Line: 2, Message: s("no such image")}},
		Published: []report.Published{{Ref: s("registry.example/app"), Digest: s("sha256:aa")}},
		Images: []report.Image{
			{
				Name: s("app"), Platform: s("linux/amd64"), Status: report.Fail, Digest: s("sha256:aa"), Contract: s("contract.yaml"),
				Size: &report.Sizes{Download: 1000, Stored: 3000, Visible: 2500, Hidden: 500}, Phases: report.Phases{Build: new(12.0)},
				Steps: []report.Step{
					{Line: 1, Instruction: s("FROM base"), Status: report.Cached},
					{Line: 3, Instruction: s("RUN npm ci | tee log"), Status: report.Ran, Seconds: new(11.0), Bytes: new(int64(2000)), Critical: true,
						BesideExport: 2, Why: &why},
				},
				Update:    sampleUpdate(s),
				Layers:    []report.Layer{{Origin: report.Origin{Layer: 1, File: s("Dockerfile"), Instruction: s("RUN npm ci")}, Download: 1000, Stored: 3000}},
				Skipped:   []report.Skipped{{Name: s("budget: update"), Reason: s("the first release")}},
				Checks:    []report.Check{{Name: s("starts"), Status: report.Pass}, brokenCheck(s)},
				Bases:     []report.Base{{Ref: s("debian"), Source: "replace", ReplacedBy: s("base.tar")}},
				Mounts:    []report.Mount{{Tool: s("npm")}, {Tool: s("npm")}},
				LeftAlone: []report.LeftAlone{{Tool: s("pip"), Line: 4, Reason: s("it has a mount")}},
				Pruned:    []report.Pruned{{Origin: report.Origin{Layer: 1, Instruction: s("ADD root.tar /")}, Bytes: 10}},
				Warnings:  []report.Problem{{Message: s("not pinned")}},
				Reuse:     &report.Reuse{Ref: s("registry.example/app"), Reason: s("its inputs changed")},
			},
			{Name: s("web"), Status: report.Error, Log: s("logs/web.log"), Error: &report.Problem{Message: s("exit code 1"), Excerpt: s("npm ERR!")}},
			{Name: s("tool"), Status: report.Pass},
		},
	}
}

func sampleComparison(s func(string) string) *report.Comparison {
	faster := report.Measure{
		Name: s("build"), Unit: "seconds", Verdict: report.Less, Percent: new(-50.0), P: new(0.002),
		A: &report.Summary{Median: 40, Low: new(39.0), High: new(42.0)}, B: &report.Summary{Median: 20},
	}
	noise := faster
	noise.Verdict, noise.P = report.Noise, new(0.4)
	return &report.Comparison{
		Project: s("agents"), A: report.Side{Name: s("main"), Caches: true}, B: report.Side{Name: s("topic"), BuildArgs: []string{s("A=1")}},
		Conditions: report.Conditions{
			Engine: s("buildkit"), Mode: s("edit"), Edit: s("app.js"), Runs: 2, Order: s("ABBA"), Confidence: 0.95, Alpha: 0.05,
			Bases: map[string]string{s("debian"): s("sha256:aa")}, Unmatched: []string{s("the bases differ")},
		},
		Gates: []report.Gate{
			{Name: s("max-time-increase"), Limit: s("5%"), Image: s("app"), Passed: true, Message: s("faster")},
			{Name: s("max-size-increase"), Limit: s("1kB"), Image: s("app"), Message: s("grew by 2.0 kB")},
		},
		Images: []report.ImageComparison{{
			Name: s("app"), Platform: s("linux/amd64"), Total: faster, Phases: []report.Measure{noise},
			Sizes:     []report.SizeChange{{Name: s("download"), A: 2000, B: 4000, Percent: new(100.0)}},
			Update:    sampleUpdate(s),
			Folders:   []report.FolderChange{{Path: s("/opt"), A: 5, B: 2005}},
			Packages:  []report.Change{{Name: s("curl"), B: s("8.1")}},
			ContractB: &report.ContractResult{Status: report.Fail, Checks: []report.Check{brokenCheck(s)}},
			Steps: []report.StepComparison{{
				B: &report.StepRef{Line: 4, Instruction: s("RUN make"), Bytes: new(int64(2000))}, Time: report.Measure{B: faster.B, Verdict: report.OneSide},
			}},
		}},
	}
}
