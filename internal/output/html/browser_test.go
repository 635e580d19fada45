package html_test

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/report"
)

var screenshots = flag.String("screenshots", "", "write pictures of the sample pages to this `folder`")

// browser is one tab of a headless Chromium that resolves no host name.
type browser struct {
	ctx context.Context

	mu         sync.Mutex
	complaints []string // console messages, exceptions and requests
}

func startBrowser(t testing.TB) *browser {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-domain-reliability", true),
		chromedp.Flag("no-pings", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
	)
	ctx, stopWaiting := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(stopWaiting)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := &browser{ctx: ctx}
	require.NoError(t, chromedp.Listen(ctx, b.hear), "these tests need Chromium; on Debian, run: apt-get install chromium")
	return b
}

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventConsoleAPICalled:
		b.complaints = append(b.complaints, fmt.Sprint("console.", e.Type))
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, e.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		b.complaints = append(b.complaints, e.Entry.Text)
	case *network.EventRequestWillBeSent:
		if !strings.HasSuffix(e.Request.URL, "/report.html") {
			b.complaints = append(b.complaints, "request for "+e.Request.URL)
		}
	}
}

func (b *browser) takeComplaints() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	complaints := b.complaints
	b.complaints = nil
	return complaints
}

func (b *browser) do(t testing.TB, actions ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	require.NoError(t, chromedp.Do(b.ctx, actions...))
}

// open shows a document, and fails the test if the page complains before the test ends.
func (b *browser) open(t testing.TB, document any, width int64, scheme string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, os.WriteFile(file, render(t, document), 0o600))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(t, err)
	b.do(t, chromedp.EmulateViewport(width, 900), chromedp.Navigate((&url.URL{Scheme: "file", Path: file}).String()))
	evaluate[bool](t, b, "new Promise(done => requestAnimationFrame(() => setTimeout(done, 0, true)))")
	t.Cleanup(func() { assert.Empty(t, b.takeComplaints()) })
}

func evaluate[T any](t testing.TB, b *browser, script string) T {
	t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(t, err)
	return result
}

func (b *browser) texts(t testing.TB, selector string) []string {
	t.Helper()
	return evaluate[[]string](t, b, fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector))
}

// expect presses keys, and checks the treemap's trail and the entry that has the focus.
func (b *browser) expect(t *testing.T, keys, focused string, trail ...string) {
	t.Helper()
	b.do(t, chromedp.KeyEvent(keys))
	assert.Equal(t, trail, b.texts(t, ".trail button"))
	assert.Equal(t, []string{focused}, b.texts(t, ".entry:focus code"))
}

// One browser serves every case, since starting it costs more than all of them.
func TestInChromium(t *testing.T) {
	b := startBrowser(t)
	t.Run("keyboard", b.testKeyboard)
	t.Run("pointer", b.testPointer)
	t.Run("areas", b.testAreas)
	t.Run("untrusted text", b.testUntrustedText)
	t.Run("policy", b.testPolicy)
	t.Run("folding", b.testFolding)

	// These two take most of the time. `make test` runs this package without -short as well.
	if !testing.Short() {
		t.Run("widths and schemes", b.testLooks)
		t.Run("huge tree", b.testHugeTree)
	}
}

func (b *browser) testKeyboard(t *testing.T) {
	b.open(t, sampleSize(), 1280, "light")
	// The stops are the headings of the update, the layers, the lines and the folders, the trail and the list.
	b.expect(t, strings.Repeat(kb.Tab, 6), "opt", "/")
	b.expect(t, kb.ArrowDown, "usr", "/")
	assert.Equal(t, []string{"usr"}, b.texts(t, ".tile.chosen > p b"))
	b.expect(t, kb.Enter, "lib", "/", "usr")
	b.expect(t, kb.ArrowRight, "x86_64-linux-gnu", "/", "usr", "lib")
	b.expect(t, kb.Enter, "x86_64-linux-gnu", "/", "usr", "lib")
	b.expect(t, kb.End, "(smaller files)", "/", "usr", "lib")
	assert.Equal(t, []string{"18.0 MB"}, b.texts(t, ".entry:focus span"))
	b.expect(t, kb.Escape+kb.ArrowLeft+kb.Backspace, "usr", "/")
	b.expect(t, kb.Home+kb.Enter, "agent/site-packages", "/", "opt")
	b.do(t, chromedp.KeyEvent(kb.Tab))
	assert.Equal(t, []string{"Largest folders"}, b.texts(t, "summary:focus h3"))
}

func (b *browser) testPointer(t *testing.T) {
	b.open(t, sampleSize(), 1280, "light")
	b.do(t, chromedp.Click(chromedp.CSS(`.tile[title^="/usr/lib\a"] > p`)))
	assert.Equal(t, []string{"/", "usr", "lib"}, b.texts(t, ".trail button"))
	b.do(t, chromedp.Click(chromedp.CSS(".trail button")))
	assert.Equal(t, []string{"usr"}, b.texts(t, ".entry:focus code"))
}

func (b *browser) testAreas(t *testing.T) {
	b.open(t, &report.Size{Folders: folder("/", 10, 0, folder("/a", 30, 20), folder("/b", 25, 0), folder("/c", 15, 0), folder("/empty", 0, 0))}, 1280, "light")
	shares := evaluate[[]float64](t, b, `{
		const area = e => e.getBoundingClientRect().width * e.getBoundingClientRect().height;
		[...document.querySelectorAll(".tile, .tile i")].map(e => area(e) / area(document.querySelector(".map")))
	}`)
	assert.InDeltaSlice(t, []float64{0.5, 0.2, 0.25, 0.15, 0.1}, shares, 0.005)
}

// overflowing lists what reaches past the window or its card, which would hide it, leaving out what is cut on purpose.
const overflowing = `[...document.querySelectorAll("html, main *:not(.tile *, svg *, .unseen)")].filter(e =>
	e.matches("html") ? e.scrollWidth > e.clientWidth : e.getBoundingClientRect().right > (e.closest(".card") ?? document.body).getBoundingClientRect().right + 1
).map(e => e.outerHTML.slice(0, 100))`

const narrowestChart = `Math.min(...[...document.querySelectorAll(".plot svg, .map")].map(e => e.getBoundingClientRect().width))`

const unfoldAll = `document.querySelectorAll("details").forEach(e => e.open = true);
document.querySelectorAll("input").forEach(e => e.checked = true);
new Promise(done => requestAnimationFrame(() => setTimeout(done, 0, true)))`

func (b *browser) screenshot(t *testing.T, name string) {
	if *screenshots == "" {
		return
	}

	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(*screenshots, name), picture, 0o600))
}

func (b *browser) testFolding(t *testing.T) {
	const shownSteps = `[...document.querySelectorAll(".timeline tbody tr")].filter(e => e.checkVisibility()).length`

	b.open(t, largeRun(), 1280, "light")
	assert.Zero(t, evaluate[int](t, b, shownSteps))
	assert.Less(t, evaluate[int](t, b, "document.body.scrollHeight"), 5000, "a few screens")

	b.do(t, chromedp.Click(chromedp.CSS("#image-0 .more-of > summary")))
	assert.Equal(t, 10, evaluate[int](t, b, shownSteps))
	b.do(t, chromedp.Click(chromedp.CSS("#image-0 .unfold")))
	assert.Equal(t, 50, evaluate[int](t, b, shownSteps))
	assert.NotEmpty(t, b.texts(t, "#image-0 .tile"), "the map is drawn once it has room")
}

func (b *browser) testLooks(t *testing.T) {
	for name, document := range map[string]any{"run": sampleRun(), "large": largeRun(), "comparison": sampleComparison(), "size": sampleSize()} {
		backgrounds := map[string]string{}
		for _, look := range []struct {
			width  int64
			scheme string
		}{{1280, "light"}, {800, "dark"}, {375, "light"}} {
			b.open(t, document, look.width, look.scheme)
			b.screenshot(t, fmt.Sprintf("%s-%s-%d.png", name, look.scheme, look.width))

			evaluate[bool](t, b, unfoldAll)
			assert.Empty(t, evaluate[[]string](t, b, overflowing), "%s at %d", name, look.width)
			assert.Greater(t, evaluate[float64](t, b, narrowestChart), 60.0, "%s at %d", name, look.width)
			backgrounds[look.scheme] = evaluate[string](t, b, "getComputedStyle(document.body).backgroundColor")
		}
		assert.NotEqual(t, backgrounds["light"], backgrounds["dark"])
	}
}

func (b *browser) testUntrustedText(t *testing.T) {
	text := hostile + strings.Repeat("W", 200)
	for _, document := range filled(text) {
		b.open(t, document, 375, "dark")
		evaluate[bool](t, b, unfoldAll)
		assert.Empty(t, b.texts(t, "img"))
		assert.Empty(t, evaluate[[]string](t, b, overflowing), "%T", document)
	}
	assert.Equal(t, phrase.Escape(text), b.texts(t, ".entry code")[0])
}

func (b *browser) testPolicy(t *testing.T) {
	b.open(t, sampleSize(), 1280, "light")
	blocked := evaluate[string](t, b, `new Promise(done => {
		document.addEventListener("securitypolicyviolation", e => done(e.effectiveDirective));
		const style = document.createElement("style");
		style.textContent = "body { display: none }";
		document.head.append(style);
	})`)
	assert.Equal(t, "style-src-elem", blocked)
	assert.Equal(t, "block", evaluate[string](t, b, "getComputedStyle(document.body).display"))
	assert.NotEmpty(t, b.takeComplaints(), "the other cases would have heard a violation")
}

func (b *browser) testHugeTree(t *testing.T) {
	b.open(t, hugeSize(), 1280, "light")
	assert.Less(t, evaluate[int](t, b, `document.querySelectorAll("*").length`), 2000)
	b.expect(t, strings.Repeat(kb.Tab, 3)+kb.Enter+kb.End, "(99,941 more)", "/", "flat")
	b.expect(t, kb.Enter, "60", "/", "flat", "(99,941 more)")
}

func BenchmarkShowHugeTree(b *testing.B) {
	tab := startBrowser(b)
	tab.open(b, hugeSize(), 1280, "light")
	for b.Loop() {
		tab.do(b, chromedp.Reload())
	}
}
