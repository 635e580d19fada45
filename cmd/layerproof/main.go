// Layerproof builds Dockerfiles with their caches on mounts, proves contracts on the images, and reports time and bytes
// for each line.
package main

import (
	"os"

	"github.com/layerproof/layerproof/internal/app/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
