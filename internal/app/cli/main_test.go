package cli

import (
	"log"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// The commands ask Docker about names, and must never reach one that the machine has.
	if err := os.Setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
