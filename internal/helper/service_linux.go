package helper

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

// pollInterval is how often the helper looks at a service that it is waiting for.
const pollInterval = 50 * time.Millisecond

// service is an entrypoint that runs while the probe goes on.
type service struct {
	*command
	process Process
	// ready is set once it has met a wait.
	ready bool
	// accounted is set once an action has waited for its exit, or has signalled it. Its code is then no surprise.
	accounted bool
}

func (s *service) endsWithin(patience time.Duration) bool {
	select {
	case <-s.done:
		return true
	case <-time.After(patience):
		return false
	}
}

func (p *prober) newest() *service { return p.services[len(p.services)-1] }

// outcomeOf is the service's outcome, with the output of all that has ended with it.
func (p *prober) outcomeOf(s *service) Outcome {
	p.clearEnded()
	return s.outcome()
}

func (p *prober) alreadyExited() Outcome {
	o := p.outcomeOf(p.newest())
	o.Unmet = fmt.Sprintf("it had already exited with code %d", o.Exit)
	return o
}

func (p *prober) start(proc Process) (Outcome, error) {
	c, err := p.startEntrypoint(proc, true)
	if err != nil {
		return Outcome{}, err
	}
	p.services = append(p.services, &service{command: c, process: proc})
	return Outcome{User: c.user}, nil
}

func (p *prober) restart() (Outcome, error) {
	if o, failed := p.failure(); failed {
		return o, nil
	}

	killDescendants()
	for _, s := range p.services {
		s.accounted = true
		s.kill()
	}
	p.idle = nil
	return p.start(p.newest().process)
}

func (p *prober) signal(sig syscall.Signal) (Outcome, error) {
	s := p.newest()
	if s.exited() {
		return p.alreadyExited(), nil
	}
	s.accounted = true

	// The kernel drops a signal that a process 1 has no handler for. Where the entrypoint is not one, the helper does.
	if !p.nested && !p.probe.Init && !handles(s.pid, sig) {
		return Outcome{}, nil
	}

	err := syscall.Kill(s.pid, sig)
	if err != nil && s.endsWithin(time.Second) {
		return p.alreadyExited(), nil
	}
	return Outcome{}, err
}

func (p *prober) stop(stop Stop) (Outcome, error) {
	if o, err := p.signal(syscall.Signal(stop.Signal)); err != nil || o.Unmet != "" {
		return o, err
	}

	s := p.newest()
	killed := s.finish(stop.Timeout)
	o := p.outcomeOf(s)
	if killed {
		o.Unmet = "it was still running, and had to be killed"
	}
	return o, nil
}

func (p *prober) processes() Outcome {
	var o Outcome
	o.Processes = listProcesses()
	o.Passwd, o.Group = accountFiles()

	// A container that has ended has no forbidden process either.
	if p.running() == nil {
		return p.alreadyExited()
	}
	return o
}

// watch gives an entrypoint the time to fail: until the container has been idle for a while. One that has not yet
// been seen to work gets longer.
func (p *prober) watch() Outcome {
	s := p.newest()
	calm, limit := 2*time.Second, 10*time.Second
	if s.ready {
		calm, limit = 200*time.Millisecond, time.Second
	}

	started := time.Now()
	lastBusy := started
	for !s.accounted && time.Since(lastBusy) < calm && time.Since(started) < limit {
		if s.endsWithin(pollInterval) {
			break
		}
		if anyBusy() {
			lastBusy = time.Now()
		}
	}

	if o, failed := p.failure(); failed {
		return o
	}
	return p.outcomeOf(s)
}

// failure finds an entrypoint that has exited with an error of its own accord.
func (p *prober) failure() (Outcome, bool) {
	for _, s := range p.services {
		if s.exited() && s.exit != 0 && !s.accounted {
			o := p.outcomeOf(s)
			o.Unmet = fmt.Sprintf("%s exited with code %d, and no step waited for that", s.process.Args[0], s.exit)
			return o, true
		}
	}
	return Outcome{}, false
}

func (p *prober) wait(w Wait) (Outcome, error) {
	pattern, err := regexp.Compile(w.Log)
	if err != nil {
		return Outcome{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), w.Timeout)
	defer cancel()

	s := p.newest()
	for {
		o := p.outcomeOf(s)
		switch {
		case w.Exit && !o.Running:
			s.accounted = true
			return o, nil
		case w.Log != "" && pattern.Match(o.Stdout),
			w.Port != 0 && p.accepts(ctx, w.Port),
			w.URL != "" && p.answers(ctx, w.URL):
			s.ready = true
			return o, nil
		case !o.Running:
			o.Unmet = fmt.Sprintf("it exited with code %d", o.Exit)
			return o, nil
		case ctx.Err() != nil:
			o.TimedOut = true
			return o, nil
		}

		s.endsWithin(pollInterval) // a pause, which its exit cuts short
	}
}

func (p *prober) accepts(ctx context.Context, port int) bool {
	conn, err := p.probe.Confinement.dial(ctx, "tcp", net.JoinHostPort("localhost", strconv.Itoa(port)))
	return err == nil && conn.Close() == nil
}

func (p *prober) answers(ctx context.Context, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}

	// A transport of its own uses no proxy.
	transport := &http.Transport{DisableKeepAlives: true, DialContext: p.probe.Confinement.dial}
	resp, err := (&http.Client{Transport: transport, Timeout: 5 * time.Second}).Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode/100 == 2
}
