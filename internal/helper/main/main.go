//go:build linux

// The helper that Layerproof mounts into containers.
package main

import (
	"os"

	"github.com/layerproof/layerproof/internal/helper"
)

func main() { os.Exit(helper.Main(os.Args[1:])) }
