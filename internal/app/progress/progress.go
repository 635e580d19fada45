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

	"golang.org/x/term"

	"github.com/layerproof/layerproof/internal/output/phrase"
	"github.com/layerproof/layerproof/internal/output/text"
)

// Display is safe for use by several goroutines.
type Display struct {
	out  io.Writer
	live bool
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
	announced bool
}

// New shows progress on w, or nowhere if that is nil.
func New(w io.Writer) *Display {
	if w == nil {
		w = io.Discard
	}
	d := &Display{out: w, live: text.Terminal(w), stop: make(chan struct{})}
	go func() {
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				d.update("")
			case <-d.stop:
				return
			}
		}
	}()
	return d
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
		fmt.Fprintf(&out, "\x1b[%dF\x1b[J", d.drawn)
	}
	out.WriteString(note)
	if d.live {
		lines := d.liveLines()
		d.drawn = len(lines)
		out.WriteString(strings.Join(append(lines, ""), "\n"))
	}
	for _, t := range d.tasks {
		// A log gets a line for a slow task's start, so that one that hangs can be seen.
		if !d.live && !t.announced && time.Since(t.started) > time.Second {
			t.announced = true
			fmt.Fprintln(&out, phrase.Inert(phrase.Escape(t.title)), "…")
		}
	}
	if out.Len() > 0 {
		_, _ = io.WriteString(d.out, out.String()) // progress is not worth failing for
	}
}

func (d *Display) liveLines() []string {
	width, height, err := term.GetSize(int(d.out.(*os.File).Fd()))
	if err != nil || width < 10 {
		width, height = 80, 24
	}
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
	lines = lines[:min(len(lines), max(1, height/2))]
	for i, line := range lines {
		// A line that wrapped would throw the count of lines off, and a character may be two columns wide.
		line = phrase.Escape(line)
		lines[i] = phrase.Shorten(line, max(width/2, width-1-(len(line)-len([]rune(line)))/2))
	}
	return lines
}
