package html_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/layerproof/layerproof/report"
)

const (
	kB = 1000
	mB = 1000 * kB

	dockerfile = `FROM node:22-slim AS assets
COPY web/ /web/
RUN cd /web && npm ci && npm run build

FROM debian:trixie-slim
# The lists go in a later step, so this layer ships them.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git python3 python3-venv ripgrep openssh-client
RUN python3 -m venv /opt/agent && /opt/agent/bin/pip install -r requirements.txt
RUN rm -rf /var/lib/apt/lists /root/.cache
COPY --from=assets /web/dist /opt/web
USER sandbox
CMD ["agent", "serve"]
`
)

var digest = "sha256:" + strings.Repeat("3fa9c01b", 8)

func origin(layer, line int) report.Origin {
	instruction := strings.TrimSuffix(strings.Split(dockerfile, "\n")[line-1], ` \`)
	return report.Origin{Layer: layer, File: "agent/Dockerfile", Line: line, Instruction: instruction}
}

func step(line int, status report.StepStatus, start, seconds float64, bytes *int64, critical bool) report.Step {
	o := origin(0, line)
	return report.Step{File: o.File, Line: line, Instruction: o.Instruction, Status: status, Start: &start, Seconds: &seconds, Bytes: bytes, Critical: critical}
}

// folder adds its children's bytes to its own.
func folder(path string, visible, hidden int64, children ...*report.Folder) *report.Folder {
	for _, child := range children {
		visible, hidden = visible+child.Visible, hidden+child.Hidden
	}
	return &report.Folder{Path: path, Visible: visible, Hidden: hidden, Children: children}
}

func sampleFolders() *report.Folder {
	const site = "/opt/agent/site-packages"
	var packages []*report.Folder
	for i, name := range strings.Fields("numpy botocore pydantic_core cryptography openai lxml PIL aiohttp rich yaml httpx") {
		packages = append(packages, folder(site+"/"+name, int64(52*mB/(i+1)), 0))
	}
	return folder("/", 2*mB, 0,
		folder("/var", mB, 0, folder("/var/lib/apt", 0, 21*mB), folder("/var/lib/dpkg", 7*mB, mB)),
		folder("/opt", 0, 0, folder("/opt/agent", 0, 0, folder(site, 9*mB, 0, packages...)), folder("/opt/web", 12*mB, 0)),
		folder("/usr", 4*mB, 0,
			folder("/usr/lib", 18*mB, 0, folder("/usr/lib/x86_64-linux-gnu", 61*mB, 2*mB), folder("/usr/lib/python3.13", 27*mB, 0)),
			folder("/usr/bin", 34*mB, 0), folder("/usr/share", 25*mB, 0)),
		folder("/root", 0, 0, folder("/root/.cache", 0, 44*mB)),
	)
}

func sampleLayers() []report.Layer {
	return []report.Layer{
		{Origin: report.Origin{Layer: 1}, Digest: digest, Download: 29 * mB, Stored: 78 * mB, Hidden: 3 * mB},
		{Origin: origin(2, 7), Download: 51 * mB, Stored: 125 * mB, Hidden: 21 * mB},
		{Origin: origin(3, 9), Download: 88 * mB, Stored: 210 * mB, Hidden: 44 * mB},
		{Origin: origin(4, 10), Download: 180},
		{Origin: origin(5, 11), Download: 3 * mB, Stored: 12 * mB},
	}
}

var sampleSizes = report.Sizes{Download: 171 * mB, Stored: 425 * mB, Visible: 357 * mB, Hidden: 68 * mB}

func sampleUpdate() *report.Update {
	unchanged := new(int64(80 * mB))
	return &report.Update{
		Since: "registry.example/agent:1.3", Bytes: 91 * mB, ChainBytes: 91 * mB, Unchanged: unchanged,
		Lines:    []report.UpdateLine{{Origin: origin(3, 9), Bytes: 88 * mB, Unchanged: unchanged}, {Origin: origin(5, 11), Bytes: 3 * mB}},
		Packages: []report.UpdatePackage{{Ecosystem: "python", Name: "numpy", Version: "2.3.1", Bytes: 20 * mB, Unchanged: new(int64(20 * mB))}},
	}
}

func brokenCheck() report.Check {
	return report.Check{Name: "no package caches", Kind: "absent", Status: report.Fail, File: "agent/contract.yaml", Line: 4, More: 3, Findings: []report.Finding{
		{Path: "/root/.cache", Expected: "nothing", Found: "a folder of 44.0 MB", Origin: new(origin(3, 9)), HiddenBy: new(origin(4, 10))},
		{Expected: "exit code 0", Found: "exit code 1", Output: "Traceback (most recent call last):\nModuleNotFoundError: No module named 'yaml'\n"},
	}}
}

func sampleRun() *report.Run {
	agent := report.Image{
		Name: "agent", Platform: "linux/amd64", Status: report.Fail, Digest: digest, Archive: "images/agent.tar", Contract: "agent/contract.yaml",
		Size: new(sampleSizes), Phases: report.Phases{Build: new(58.4), Export: new(4.1), Seal: new(2.7), Checks: new(1.3)},
		Update:     sampleUpdate(),
		Dockerfile: dockerfile, Folders: sampleFolders(), Layers: sampleLayers(),
		Steps: []report.Step{
			step(1, report.Cached, 2, 0, nil, false), step(2, report.Ran, 2.1, 0.4, nil, false), step(3, report.Ran, 2.5, 31, nil, false),
			step(5, report.Done, 2, 1.8, nil, true), step(7, report.Ran, 3.8, 19.5, new(int64(125*mB)), true),
			step(9, report.Ran, 23.3, 34.2, new(int64(210*mB)), true), step(10, report.Ran, 57.5, 1.1, new(int64(0)), true),
			step(11, report.Ran, 58.6, 0.9, new(int64(12*mB)), true),
		},
		Checks: []report.Check{{Name: "the CLI starts offline", Status: report.Pass, File: "agent/contract.yaml", Line: 9, Seconds: 1.2}, brokenCheck()},
		Bases: []report.Base{
			{Ref: "node:22-slim", Line: 1, Source: "lock", Digest: digest},
			{Ref: "debian:trixie-slim", Line: 5, Source: "replace", ReplacedBy: "bases/debian.tar", Digest: digest},
		},
		Mounts:    []report.Mount{{Tool: "apt", User: "root", Lines: []int{7}, Bytes: new(int64(48 * mB))}, {Tool: "npm", User: "root", Lines: []int{3, 9}}},
		LeftAlone: []report.LeftAlone{{Tool: "pip", Line: 9, Reason: "the step sets its own cache folder"}},
		Pruned:    []report.Pruned{{Origin: origin(2, 7), Bytes: 900 * kB}},
		Warnings:  []report.Problem{{File: "agent/Dockerfile", Line: 5, Message: "debian:trixie-slim is not pinned"}},
		Reuse:     &report.Reuse{Ref: "registry.example/agent", Reason: "its inputs changed"},
	}
	changed := report.Why{Text: "web/app.js changed", Reasons: []report.Reason{{Kind: report.ReasonFiles}}}
	agent.Steps[1].Why = &changed
	agent.Steps[5].BesideExport = 3

	broken := report.Image{
		Name: "agent", Platform: "linux/arm64", Status: report.Error, Log: "logs/agent-arm64.log", Contract: "agent/contract.yaml",
		Error: &report.Problem{File: "agent/Dockerfile", Line: 7, Message: "the step ended with exit code 100", Excerpt: "Reading package lists...\nE: Unable to locate package ripgrep\n"},
		Steps: []report.Step{step(3, report.Stopped, 61, 6, nil, false), step(7, report.Failed, 62, 5, nil, true), {Line: 9, Instruction: "RUN never", Status: report.Stopped}},
	}
	return &report.Run{
		Project: "sandboxes", Engine: "buildkit", Started: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC), Seconds: 71.2, Images: []report.Image{agent, broken},
		Causes: []report.Cause{{
			Why: changed, Image: "agent", Platform: "linux/amd64", Line: 2, Instruction: "COPY web/ /web/", Steps: 3, Seconds: 32.3, Bytes: 12 * mB,
			Advice: []string{"copy package.json and the lock file before line 3, and the rest after it"},
		}},
		Chain: []report.ChainLink{
			{Kind: "step", Image: "agent", File: "agent/Dockerfile", Line: 9, Instruction: origin(0, 9).Instruction, Seconds: 34.2},
			{Kind: "export", Image: "agent", Seconds: 4.1}, {Kind: "write", Seconds: 0.1},
		},
		Published: []report.Published{{Name: "base", Ref: "registry.example/base:1", Digest: digest}},
	}
}

func sampleSize() *report.Size {
	return &report.Size{
		Image: "registry.example/agent:1.4", Platform: "linux/amd64", Digest: digest, Sizes: sampleSizes, Layers: sampleLayers(), Folders: sampleFolders(),
		Largest:  []report.Folder{{Path: "/opt/agent/site-packages", Visible: 166 * mB}, {Path: "/usr/lib", Visible: 106 * mB, Hidden: 2 * mB}},
		HiddenIn: []report.Hidden{{Path: "/root/.cache", Bytes: 44 * mB, AddedBy: origin(3, 9), HiddenBy: origin(4, 10)}},
		Update:   sampleUpdate(),
		Lines:    []report.Line{{Origin: origin(3, 9), Download: 88 * mB, Stored: 210 * mB}},
		Advice:   []report.Advice{{Path: "/root/.cache", Saves: 44 * mB, Message: "/root/.cache is deleted too late. Delete it in the step that wrote it, or keep it on a cache mount."}},
	}
}

func summary(samples ...float64) *report.Summary {
	return &report.Summary{Median: slices.Sorted(slices.Values(samples))[len(samples)/2], Low: new(slices.Min(samples)), High: new(slices.Max(samples)), Samples: samples}
}

func sampleComparison() *report.Comparison {
	faster := report.Measure{
		Name: "build", Unit: "seconds", A: summary(61, 58.2, 63.5, 59.9, 60.4), B: summary(41, 44.1, 39.8, 42.2, 40.6), Percent: new(-32.1), P: new(0.008), Verdict: report.Less,
	}
	noise := report.Measure{Name: "seal", Unit: "seconds", A: summary(2.6, 2.9, 2.7, 3.1, 2.5), B: summary(2.8, 2.55, 3, 2.75, 2.9), P: new(0.69), Verdict: report.Noise}
	memory := report.Measure{Unit: "bytes", A: summary(210*mB, 214*mB, 212*mB), B: summary(260*mB, 251*mB, 255*mB), Percent: new(20.3), P: new(0.008), Verdict: report.More}
	ref := func(line int, bytes int64) *report.StepRef {
		return &report.StepRef{Line: line, Instruction: origin(0, line).Instruction, Bytes: &bytes}
	}
	return &report.Comparison{
		Project: "sandboxes", A: report.Side{Name: "main", Commit: digest[7:], Caches: true}, B: report.Side{Name: "use-uv", BuildArgs: []string{"INSTALLER=uv"}, Caches: true},
		Conditions: report.Conditions{
			Engine: "buildkit", CPUs: 8, Mode: "cold", Runs: 5, Order: "ABBAABBAAB", Confidence: 0.9, Alpha: 0.05,
			Bases: map[string]string{"debian:trixie-slim": digest}, Unmatched: []string{"only B has the build argument INSTALLER"},
		},
		Gates: []report.Gate{
			{Name: "max-time-increase", Image: "agent", Limit: "10%", Passed: true, Message: "the total time fell by 32.1%"},
			{Name: "max-size-increase", Image: "agent", Limit: "5MB", Message: "the download grew by 14.0 MB"},
		},
		Images: []report.ImageComparison{{
			Name: "agent", Platform: "linux/amd64", Total: faster, Phases: []report.Measure{faster, noise},
			Sizes: []report.SizeChange{
				{Name: "download", A: 171 * mB, B: 185 * mB, Percent: new(8.2)}, {Name: "stored", A: 425 * mB, B: 425 * mB}, {Name: "hidden", A: 68 * mB, B: 24 * mB, Percent: new(-64.7)},
			},
			Folders:   []report.FolderChange{{Path: "/root/.cache", A: 44 * mB}, {Path: "/usr/local/bin", A: mB, B: 45 * mB}},
			Update:    sampleUpdate(),
			Packages:  []report.Change{{Name: "uv", B: "0.9.2"}},
			ContractB: &report.ContractResult{Status: report.Fail, Checks: []report.Check{brokenCheck()}},
			Steps: []report.StepComparison{
				{A: ref(9, 210*mB), B: ref(9, 166*mB), Time: faster, CPU: &noise, PeakMemory: &memory},
				{B: ref(11, 44*mB), Time: report.Measure{Unit: "seconds", B: &report.Summary{Median: 1, Samples: []float64{1}}, Verdict: report.OneSide}},
			},
		}},
	}
}

// hugeSize has over 200,000 nodes: half in one flat folder, and half spread over three levels.
func hugeSize() *report.Size {
	var grow func(path string, widths ...int) *report.Folder
	grow = func(path string, widths ...int) *report.Folder {
		if len(widths) == 0 {
			return folder(path, kB, 0)
		}
		children := make([]*report.Folder, widths[0])
		for i := range children {
			children[i] = grow(fmt.Sprint(path, "/", i), widths[1:]...)
		}
		return folder(path, 0, 0, children...)
	}
	return &report.Size{Image: "huge", Folders: folder("/", 0, 0, grow("/flat", 100_001), grow("/deep", 50, 50, 40))}
}

// largeRun has 10 images of 50 steps, of which the last 10 ran.
func largeRun() *report.Run {
	run := sampleRun()
	run.Images = nil

	for i := range 10 {
		img := report.Image{
			Name: fmt.Sprint("agent-", i), Platform: "linux/amd64", Status: report.Pass, Digest: digest,
			Size: new(sampleSizes), Layers: sampleLayers(), Folders: sampleFolders(),
		}
		for line := 1; line <= 50; line++ {
			s := step(1, report.Cached, float64(line), 0, new(int64(line*kB)), false)
			if line > 40 {
				s = step(1, report.Ran, float64(line), 1, new(int64(line*kB)), true)
			}
			s.Line = line
			s.Instruction = fmt.Sprintf("ADD --chmod=0755 --chown=sandbox:sandbox https://downloads.example/tools/releases/tool-%d.tgz /opt/", line)
			img.Steps = append(img.Steps, s)
		}
		run.Images = append(run.Images, img)
	}
	return run
}
