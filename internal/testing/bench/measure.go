package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/layerproof/layerproof/report"
)

// sample is what one command cost. The memory is that of its largest process.
type sample struct {
	seconds, megabytes float64
	stdout             []byte
}

// run goes through GNU time, which is small. Linux would count this program's own peak memory as that of its child.
func run(program string, args ...string) sample {
	stderr := must(os.Create("stderr"))
	defer stderr.Close()

	cmd := exec.Command("time", append([]string{"--format=%M", "--output=peak", program}, args...)...)
	cmd.Stderr = stderr

	started := time.Now()
	stdout, err := cmd.Output()
	elapsed := time.Since(started)
	if err != nil {
		text := must(os.ReadFile("stderr"))
		panic(fmt.Sprintf("%s: %v\n%s\n%s", cmd, err, stdout, text[max(0, len(text)-4000):]))
	}

	peak := strings.TrimSpace(string(must(os.ReadFile("peak"))))
	kibibytes := must(strconv.ParseFloat(peak, 64))
	return sample{seconds: elapsed.Seconds(), megabytes: kibibytes * 1024 / 1e6, stdout: stdout}
}

func (s sample) report() *report.Run {
	var r report.Run
	check(json.Unmarshal(s.stdout, &r))
	return &r
}

// inTurn measures each side once in each round, and reverses the order from round to round.
func inTurn(rounds int, sides ...func() sample) [][]sample {
	samples := make([][]sample, len(sides))
	for round := range rounds {
		for i := range sides {
			if round%2 == 1 {
				i = len(sides) - 1 - i
			}
			samples[i] = append(samples[i], sides[i]())
		}
	}
	return samples
}

func median(samples []sample, of func(sample) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = of(s)
	}

	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

func seconds(s sample) float64   { return s.seconds }
func megabytes(s sample) float64 { return s.megabytes }
