package helper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"
)

type prober struct {
	reaper  *reaper
	started *Process
	service *running
}

func runProbe(p Probe) []Outcome {
	pr := prober{reaper: newReaper()}
	outcomes := []Outcome{}
	for _, a := range p.Actions {
		started := time.Now()
		o, err := pr.do(a)
		o.Elapsed = time.Since(started)
		if e, ok := errors.AsType[*startError](err); ok {
			o.Unmet, o.Foreign = "it could not start: "+e.Message, e.Errno == syscall.ENOEXEC
		} else if err != nil {
			o.Error = err.Error()
		}
		outcomes = append(outcomes, o)
		if o.Error != "" || o.Unmet != "" || o.TimedOut || !a.Exit.Allows(o.Exit) {
			break
		}
	}
	return outcomes
}

func (p *prober) do(a Action) (o Outcome, err error) {
	switch {
	case a.Write != nil:
		return o, write(*a.Write)
	case a.Run != nil:
		return p.run(*a.Run)
	case a.Start != nil:
		p.started = a.Start
		p.service, err = p.start(*a.Start, true)
		if err != nil {
			return o, err
		}
		return Outcome{User: p.service.user}, nil
	case p.service == nil:
		return o, errors.New("nothing has been started")
	case a.Wait != nil:
		return p.wait(*a.Wait)
	case a.Restart:
		p.killAll()
		p.service, err = p.start(*p.started, true)
		return o, err
	case p.service.exited():
		o = p.service.outcome()
		o.Unmet = fmt.Sprintf("it had already exited with code %d", o.Exit)
		return o, nil
	}
	return o, syscall.Kill(p.service.pid, syscall.Signal(a.Signal))
}

func write(f File) error {
	id, err := resolveUser(f.Owner)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	switch {
	case f.Link != "":
		_ = os.Remove(f.Path) // if something stays in the way, Symlink says so
		return errors.Join(os.Symlink(f.Link, f.Path), os.Lchown(f.Path, int(id.UID), int(id.GID)))
	case f.Folder:
		err = os.MkdirAll(f.Path, 0o700)
	default:
		err = os.WriteFile(f.Path, f.Content, 0o600)
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chown(f.Path, int(id.UID), int(id.GID)), syscall.Chmod(f.Path, f.Mode))
}

// capture keeps the last OutputCap bytes of a stream.
type capture struct {
	mu    sync.Mutex
	data  []byte
	total int
	ended chan struct{}
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += len(p)
	if c.data = append(c.data, p...); len(c.data) > 2*OutputCap {
		c.data = append(c.data[:0], c.data[len(c.data)-OutputCap:]...)
	}
	return len(p), nil
}

func (c *capture) snapshot() ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.data[max(0, len(c.data)-OutputCap):]), c.total > OutputCap
}

type running struct {
	*child
	streams []*capture
}

func (r *running) exited() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *running) outcome() Outcome {
	o := Outcome{User: r.user}
	if r.exited() {
		o.Exit = r.exit
		// A process left in the background holds the pipes open, so their end is not waited for long.
		drain, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
		defer cancel()
		for _, s := range r.streams {
			select {
			case <-s.ended:
			case <-drain.Done():
			}
		}
	}
	o.Stdout, o.Truncated = r.streams[0].snapshot()
	if len(r.streams) > 1 {
		var cut bool
		o.Stderr, cut = r.streams[1].snapshot()
		o.Truncated = o.Truncated || cut
	}
	return o
}

func (p *prober) start(proc Process, oneStream bool) (*running, error) {
	if extra := proc.Capabilities &^ DefaultCapabilities; extra != 0 {
		return nil, fmt.Errorf("the container has no %v to give", extra.Names())
	}
	stdin, feed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	go func() {
		defer feed.Close()
		_, _ = feed.WriteString(proc.Stdin) // a command need not read its input
	}()
	r := &running{}
	var ends []*os.File
	for len(ends) == 0 || len(ends) == 1 && !oneStream {
		out, end, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer end.Close()
		c := &capture{ended: make(chan struct{})}
		go func() {
			defer close(c.ended)
			defer out.Close()
			_, _ = io.Copy(c, out) // neither end can fail
		}()
		r.streams, ends = append(r.streams, c), append(ends, end)
	}
	r.child, err = p.reaper.spawn(proc, ^proc.Capabilities, true, stdin, ends[0], ends[len(ends)-1])
	return r, err
}

func (p *prober) run(proc Process) (Outcome, error) {
	r, err := p.start(proc, false)
	if err != nil {
		return Outcome{}, err
	}
	select {
	case <-r.done:
		return r.outcome(), nil
	case <-time.After(proc.Timeout):
		_ = syscall.Kill(-r.pid, syscall.SIGKILL) // it may have just exited
		<-r.done
		o := r.outcome()
		o.TimedOut = true
		return o, nil
	}
}

// killAll does to the processes what the loss of a container does.
func (p *prober) killAll() {
	target := -p.service.pid
	if os.Getpid() == 1 { // and so alone in a PID namespace
		target = -1
	}
	for deadline := time.Now().Add(10 * time.Second); syscall.Kill(target, syscall.SIGKILL) == nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}

func (p *prober) wait(w Wait) (Outcome, error) {
	pattern, err := regexp.Compile(w.Log)
	if err != nil {
		return Outcome{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), w.Timeout)
	defer cancel()
	for {
		exited := p.service.exited()
		o := p.service.outcome()
		switch {
		case w.Exit && exited, w.Log != "" && pattern.Match(o.Stdout), w.Address != "" && accepts(ctx, w.Address), w.URL != "" && answers(ctx, w.URL):
			return o, nil
		case exited:
			o.Unmet = fmt.Sprintf("it exited with code %d", o.Exit)
			return o, nil
		case ctx.Err() != nil:
			o.TimedOut = true
			return o, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func accepts(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	return err == nil && conn.Close() == nil
}

func answers(ctx context.Context, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	// A transport of its own uses no proxy.
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second}).Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode/100 == 2
}
