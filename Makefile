# Each target installs or builds what it needs, and says so first.

ROOT     := .cache/debian.tar
STAND_IN := --replace debian:trixie-slim=$(ROOT)
HELPERS  := internal/helperbin/prebuilt/linux-amd64 internal/helperbin/prebuilt/linux-arm64
VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
GO_BUILD := CGO_ENABLED=0 go build -trimpath
LDFLAGS  := -s -w -X github.com/layerproof/layerproof/internal/cli.version=$(VERSION)
# A private buildkitd needs root.
AS_ROOT  := $(if $(BUILDKIT_HOST),,scripts/as-root)

export PATH := $(CURDIR)/bin:$(PATH)

.PHONY: build demo full-images test test-images test-dagger test-action lint bench fuzz docs release clean engine test-tools

build: $(HELPERS)
	$(GO_BUILD) -ldflags '$(LDFLAGS)' -o bin/layerproof ./cmd/layerproof

internal/helperbin/prebuilt/linux-%: $(shell find internal/helper -name '*.go' ! -name '*_test.go')
	GOOS=linux GOARCH=$* $(GO_BUILD) -buildvcs=false -ldflags '-s -w' -o $@ ./internal/helper/main

bin/buildkitd: tools/go.mod
	@echo "Building buildkitd and buildctl into bin/, which takes a few minutes, once."
	cd tools && CGO_ENABLED=0 go build -o ../bin/ tool

engine: $(if $(BUILDKIT_HOST),,bin/buildkitd)
	@$(if $(BUILDKIT_HOST),,scripts/install runc)

$(ROOT): scripts/debian-root | build engine
	@scripts/install mmdebstrap debian-archive-keyring
	scripts/as-root scripts/debian-root $@

demo: build engine $(ROOT)
	@echo "No registry is used: $(ROOT), made with mmdebstrap, stands in for debian:trixie-slim."
	$(AS_ROOT) layerproof run -f images/layerproof.yaml $(STAND_IN) openclaw

full-images: build engine $(ROOT)
	@echo "No registry is used: $(ROOT), made with mmdebstrap, stands in for debian:trixie-slim."
	$(AS_ROOT) layerproof run -f images/layerproof.yaml $(STAND_IN)

test-tools: build bin/buildkitd $(ROOT)
	@scripts/install runc busybox-static skopeo umoci chromium git python3 socat gcc libcap2-bin attr xz-utils openssh-client

test: test-tools
	scripts/as-root go test -race -timeout 30m $(shell go list ./... | grep -v /e2e)
	python3 -B -m unittest discover -s images/base/tests
	scripts/as-root go test -timeout 30m ./e2e/...

clean:
	rm -rf bin dist out .cache $(HELPERS)
