package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/layerproof/layerproof/internal/app/exitcode"
)

// gracePeriod is how long an interrupted command may take to clean up.
const gracePeriod = 30 * time.Second

// cancelOnSignal cancels the command when it is interrupted, terminated or hung up on.
func cancelOnSignal(cancel context.CancelCauseFunc, stderr io.Writer) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)

	// Under nohup the hang-up is ignored, and asking for it would undo that.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}

	go func() {
		<-signals
		signal.Stop(signals) // so that a second one ends the process at once
		cancel(errors.New("interrupted"))

		// Whatever does not heed that must not keep the process alive. A private daemon ends with it.
		time.Sleep(gracePeriod)
		fmt.Fprintln(stderr, "error: interrupted")
		os.Exit(exitcode.Unable)
	}()
}
