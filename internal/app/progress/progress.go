// Package progress shows what is under way: live on a terminal, and as plain lines elsewhere.
package progress

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/output/text"
)

const (
	redrawInterval = 100 * time.Millisecond
	// slowTask is how long a task runs before a log gets a line for it.
	slowTask = time.Second
)

// Display prints notes, which stay. On a terminal, a live part beneath them lists the tasks that are under way.
// It is safe for use by several goroutines.
type Display struct {
	out  io.Writer
	live bool // whether out is a terminal
	stop chan struct{}

	mu    sync.Mutex
	tasks []*Task
	drawn int // lines of the live part that are on the screen
}

// Task is something under way.
type Task struct {
	display   *Display
	title     string
	quote     func() string // may be nil
	started   time.Time
	announced bool // whether a log has had its line
}

// New shows progress on w, or nowhere if that is nil.
func New(w io.Writer) *Display {
	if w == nil {
		w = io.Discard
	}

	d := &Display{out: w, live: text.Terminal(w), stop: make(chan struct{})}
	go d.redrawUntilClosed()
	return d
}

func (d *Display) redrawUntilClosed() {
	ticker := time.NewTicker(redrawInterval)
	defer ticker.Stop()

	for {
		select {
		case <-ticker.C:
			d.update("")
		case <-d.stop:
			return
		}
	}
}

// Close clears the live part.
func (d *Display) Close() error {
	d.stop <- struct{}{}

	d.mu.Lock()
	d.tasks = nil
	d.mu.Unlock()

	d.update("")
	return nil
}

// Notef prints a line that stays.
func (d *Display) Notef(format string, args ...any) {
	d.update(phrase.Inert(phrase.Escape(fmt.Sprintf(format, args...))) + "\n")
}

// Start shows a task until it ends.
func (d *Display) Start(title string) *Task {
	t := &Task{display: d, title: title, started: time.Now()}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.tasks = append(d.tasks, t)
	return t
}

// Quote shows the task's latest line of output, on a terminal. The line is asked for only when it is drawn.
func (t *Task) Quote(line func() string) {
	t.display.mu.Lock()
	defer t.display.mu.Unlock()
	t.quote = line
}

// End takes the task off the display.
func (t *Task) End() {
	t.display.mu.Lock()
	defer t.display.mu.Unlock()
	t.display.tasks = slices.DeleteFunc(t.display.tasks, func(other *Task) bool { return other == t })
}

// update prints a note and then the live part, in one write so that the screen does not flicker.
func (d *Display) update(note string) {
	d.mu.Lock()
	defer d.mu.Unlock()

	var out strings.Builder
	if d.drawn > 0 {
		// Move the cursor up to the start of the live part, and erase from there down.
		fmt.Fprintf(&out, "\x1b[%dF\x1b[J", d.drawn)
	}
	out.WriteString(note)

	if d.live {
		d.drawLivePart(&out)
	} else {
		d.announceSlowTasks(&out)
	}

	if out.Len() > 0 {
		_, _ = io.WriteString(d.out, out.String()) // progress is not worth failing for
	}
}

// announceSlowTasks gives a log a line for each slow task, so that one that hangs can be seen.
func (d *Display) announceSlowTasks(out io.Writer) {
	for _, t := range d.tasks {
		if !t.announced && time.Since(t.started) > slowTask {
			t.announced = true
			fmt.Fprintln(out, phrase.Inert(phrase.Escape(t.title)), "…")
		}
	}
}

// drawLivePart takes at most half of the screen.
func (d *Display) drawLivePart(out io.Writer) {
	width, height, err := term.GetSize(int(d.out.(*os.File).Fd()))
	if err != nil || width < 10 {
		width, height = 80, 24
	}

	lines := d.taskLines()
	d.drawn = min(len(lines), max(1, height/2))
	for _, line := range lines[:d.drawn] {
		fmt.Fprintln(out, fit(phrase.Escape(line), width))
	}
}

func (d *Display) taskLines() []string {
	var lines []string
	for _, t := range d.tasks {
		lines = append(lines, fmt.Sprintf("%6.1f s  %s", time.Since(t.started).Seconds(), t.title))
		if t.quote == nil {
			continue
		}
		if quote := t.quote(); quote != "" {
			lines = append(lines, "          │ "+quote)
		}
	}
	return lines
}

// fit shortens a line so that it does not wrap, which would throw the count of drawn lines off.
func fit(line string, width int) string {
	// A character that is two columns wide takes at least three bytes, so there cannot be more of them than this.
	wide := (len(line) - utf8.RuneCountInString(line)) / 2
	return phrase.Shorten(line, max(width/2, width-1-wide))
}
