# Each target installs or builds what it needs, and says so first.

ROOT     := .cache/debian.tar
TOOLCHAINS := .cache/toolchains
REGISTRY_TOOLS := .cache/registry-tools
DOCKER   := .cache/docker/dockerd
COMPOSE  := .cache/compose
NEW_DOCKER := .cache/docker-root
VENV     := bin/.venv
STAND_IN := --replace debian:trixie-slim=$(ROOT)
HELPERS  := internal/helper/executable/prebuilt/linux-amd64 internal/helper/executable/prebuilt/linux-arm64
VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS  := -s -w -X github.com/layerproof/layerproof/internal/app/cli.version=$(VERSION)
# A private buildkitd needs root.
AS_ROOT  := $(if $(BUILDKIT_HOST),,scripts/as-root)

PREFIX    ?= /usr/local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BENCH     ?= reference reuse scaling why updates dagger
ROUNDS    ?= 3
FUZZTIME  ?= 30s

export PATH := $(CURDIR)/bin:$(PATH)
# With the same settings everywhere, the build, the linters and the tests compile each package once.
export CGO_ENABLED ?= 0
export GOFLAGS := -trimpath $(filter-out -trimpath,$(shell go env GOFLAGS))
# The linter's cache holds paths, and misses a nolint comment when it was filled from another checkout.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint

.PHONY: build engine demo full-images install release lint-tools lint test-tools test-packages test test-long test-images test-caches test-registries test-race test-docker test-dagger fuzz bench generate clean

build: $(HELPERS)
	go build -ldflags '$(LDFLAGS)' -o bin/layerproof ./cmd/layerproof

# The static program that runs in containers. The command line embeds one for each architecture.
internal/helper/executable/prebuilt/linux-%: $(shell find internal/helper -name '*.go' ! -name '*_test.go')
	GOOS=linux GOARCH=$* go build -buildvcs=false -ldflags '-s -w' -o $@ ./internal/helper/main

bin/buildkitd: tools/go.mod
	@echo "Building buildkitd and buildctl into bin/, which takes a few minutes, once."
	cd tools && go build -ldflags '-s -w' -o ../bin/ tool

engine: $(if $(BUILDKIT_HOST),,bin/buildkitd)
	@$(if $(BUILDKIT_HOST),,scripts/install runc)

# A Debian image made on this machine, so that no test or demo needs a registry.
$(ROOT): scripts/debian-root | build engine
	@scripts/install mmdebstrap debian-archive-keyring
	scripts/as-root scripts/debian-root $@

# A real Docker daemon, to which the tests compare what probes do.
$(DOCKER): scripts/docker-daemon
	scripts/docker-daemon $(@D) && touch $@

# Compose and buildx, to which the tests compare what `import` makes of their files. Those tests skip without them.
bin/docker-compose:
	@echo "Installing Compose and buildx from conda-forge into $(COMPOSE)."
	rm -rf $(COMPOSE)
	micromamba create --quiet --yes --channel conda-forge --prefix $(CURDIR)/$(COMPOSE) --no-deps docker-compose docker-buildx
	mkdir -p bin && ln -sf ../$(COMPOSE)/bin/docker-buildx ../$(COMPOSE)/bin/docker-compose bin/

# A newer one, which has the containerd image store.
$(NEW_DOCKER):
	scripts/as-root scripts/docker-root $@

demo: build engine $(ROOT)
	@echo "No registry is used: $(ROOT), made with mmdebstrap, stands in for debian:trixie-slim."
	$(AS_ROOT) layerproof run -f images/layerproof.yaml $(STAND_IN) openclaw

full-images: build engine $(ROOT)
	@echo "No registry is used: $(ROOT), made with mmdebstrap, stands in for debian:trixie-slim."
	$(AS_ROOT) layerproof run -f images/layerproof.yaml $(STAND_IN)

install: build engine
	install -D -t $(PREFIX)/bin bin/layerproof $(if $(BUILDKIT_HOST),,bin/buildkitd)

release: $(HELPERS)
	scripts/release $(VERSION) '$(LDFLAGS)' $(PLATFORMS)

$(VENV)/installed: tools/requirements.txt
	@scripts/install python3-venv
	@echo "Installing ruff and mypy into $(VENV)."
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	@touch $@

lint-tools: $(VENV)/installed
	@scripts/install-tool golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint 2.12.2
	@scripts/install-tool actionlint github.com/rhysd/actionlint/cmd/actionlint 1.7.12
	@scripts/install shellcheck

lint: lint-tools
	go vet ./...
	golangci-lint run
	actionlint .github/workflows/*.yml examples/*.yml
	shellcheck scripts/* action/* .ci/run
	$(VENV)/bin/ruff check --no-cache
	$(VENV)/bin/ruff format --no-cache --check
	$(VENV)/bin/mypy --cache-dir=/dev/null

test-tools: test-packages build bin/buildkitd $(ROOT) $(DOCKER) $(if $(shell command -v micromamba),bin/docker-compose)

test-packages:
	@scripts/install mmdebstrap debian-archive-keyring runc busybox-static skopeo umoci chromium git python3 procps socat xz-utils openssh-client jq

test: test-tools
	python3 -B -m unittest discover -s images/base/tests
	scripts/as-root go test -short -timeout 30m ./...
	scripts/as-root go test -run TestInChromium ./internal/output/html

# The same without -short, which adds the slow cases and lets each property test try all of its inputs.
test-long: test-tools
	scripts/as-root go test -timeout 2h $(shell go list ./... | grep -v e2e/images)

# Every test of the shipped images, of which `make test` runs the quicker ones.
test-images: test-tools
	scripts/as-root go test -timeout 2h ./e2e/images

# Versions of Node and Gradle that Debian does not have, for test-caches.
$(TOOLCHAINS):
	@command -v micromamba > /dev/null || { echo "This needs micromamba on PATH, for Node 24 and Gradle from conda-forge."; exit 1; }
	rm -rf $@.partial
	micromamba create --quiet --yes --channel conda-forge --prefix $(CURDIR)/$@.partial/node nodejs=24
	micromamba create --quiet --yes --channel conda-forge --prefix $(CURDIR)/$@.partial/gradle --no-deps gradle=9.3.1
	mv $@.partial $@

# The caches of cargo, Maven, Gradle, Node and pnpm 11 and 12, and Java's certificates, with the real tools. It also
# holds the files that each tool makes with our mounts against those that it makes without.
test-caches: test-tools $(TOOLCHAINS)
	scripts/as-root go test -timeout 1h ./e2e -run 'TestToolchains|TestEachToolMakesTheSameFiles|WithoutOurMountsBuilds' -toolchains $(CURDIR)/$(TOOLCHAINS)

$(REGISTRY_TOOLS)/cosign: scripts/registry-tools
	scripts/registry-tools $(@D) && touch $@

# Publishing, signing and promotion with a real docker-registry and a real cosign, which `make test` does without.
test-registries: test-tools $(REGISTRY_TOOLS)/cosign
	go test -timeout 20m ./internal/publish -tools $(CURDIR)/$(REGISTRY_TOOLS)
	scripts/as-root go test -timeout 20m ./e2e -run 'Signature|Signed' -tools $(CURDIR)/$(REGISTRY_TOOLS)

test-race: test-tools
	@scripts/install gcc libc6-dev
	CGO_ENABLED=1 go build -race -o bin/race/layerproof ./cmd/layerproof
	PATH="$(CURDIR)/bin/race:$$PATH" CGO_ENABLED=1 scripts/as-root go test -race -short -timeout 2h $(shell go list ./... | grep -v e2e/images)

# What a user who has only Docker does, and the conformance and probe suites with Docker as the engine, on both image stores.
DOCKER_TESTS ?= OnlyDocker|InDocker|StockFrontend|^TestProbes|^TestScenarios
test-docker: test-tools $(NEW_DOCKER)
	scripts/as-root go test -count=1 -timeout 1h ./e2e -run '$(DOCKER_TESTS)' -docker classic
	scripts/as-root go test -count=1 -timeout 1h ./e2e -run '$(DOCKER_TESTS)' -docker containerd

test-dagger:
	@command -v dagger > /dev/null || { echo "This needs Dagger's CLI on PATH, in the version that dagger.json names."; exit 1; }
	@$(MAKE) --no-print-directory test-tools lint-tools
	timeout 30m dagger --silent develop
	cd .dagger && go vet ./... && golangci-lint run
	scripts/as-root go test -v -count=1 -timeout 3h ./e2e -dagger

fuzz:
	@grep -rE '^func Fuzz' --include='*_test.go' internal | sed -E 's|/[^/]*:func (\w+).*| \1|' | \
	  while read -r folder name; do go test ./$$folder -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) || exit 1; done

bench: build bin/buildkitd $(ROOT)
	@scripts/install runc pigz busybox-static time
	@scripts/install-tool dive github.com/wagoodman/dive 0.13.1
	scripts/as-root go run ./internal/testing/bench -rounds $(ROUNDS) $(BENCH)

# Writes the generated files again: Docker's seccomp profile, the JSON Schemas, docs/reference.md and the public surface.
generate:
	go test ./internal/helper/seccomp -run TestTheProfileIsDockers -update
	go test ./internal/testing/promises -update

clean:
	rm -rf bin dist out .cache $(HELPERS)
