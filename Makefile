# `make test`, `make build` and `make demo` need only Go. The linters are pinned here,
# outside the module's graph, and are built once into a cache that outlives a clone.

BUF_VERSION := v1.75.0
GOLANGCI_LINT_VERSION := v2.15.0
KUBERNETES_VERSION := 1.34.3
HELM_VERSION := 4.2.0
COREDNS_VERSION := 1.8.4

export TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sluice/tools
BUF := $(TOOLS)/buf-$(BUF_VERSION)/buf
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
export SLUICE_TEST_KUBE_BIN ?= $(TOOLS)/kubernetes-$(KUBERNETES_VERSION)/bin
COREDNS := $(TOOLS)/coredns-$(COREDNS_VERSION)/bin/coredns

PACKAGES ?= ./...
TESTFLAGS ?=
RACE ?=
BENCH ?= .
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
export RAPID_SEED ?= 1

.PHONY: build dist image test-image baseline breaking test test-go test-clients test-model lint generate check-generated bench chaos chaos-short chaos-outages chaos-oldest chaos-proof load crowd test-runbook cluster-test demo deploy-files kube-tools clean

build:
	go build -o bin/sluice ./cmd/sluice

# Go stamps the binaries with the commit's tag, or else with the commit.
dist:
	rm -rf dist
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -buildvcs=true -trimpath -ldflags '-s -w' -o dist/sluice-$$os-$$arch ./cmd/sluice || exit; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) sluice-* > SHA256SUMS

# An OCI archive in dist, or with PUSH=REGISTRY/NAME:TAG an image in that registry.
IMAGE ?= sluice:dev
MAIN ?= ./cmd/sluice
PROCESSORS ?= amd64 arm64
# Go records no version in a worktree or a submodule, where .git is a file.
VERSION ?= $(shell test -f .git && git describe --tags --always --dirty)
STAMP = $(if $(VERSION),-X github.com/sluice/sluice/internal/app/cli.stamped=$(VERSION))

image:
	for processor in $(PROCESSORS); do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$processor go build -buildvcs=true -trimpath -ldflags '-s -w $(STAMP)' -o dist/image/$$processor $(MAIN) || exit; \
	done
	go -C deploy/image run . -name '$(IMAGE)' -push '$(PUSH)' -version '$(VERSION)' \
		-archive '$(CURDIR)/dist/$(firstword $(subst :, ,$(notdir $(IMAGE)))).tar' $(PROCESSORS:%=../../dist/image/%)

# Needs skopeo and docker-registry on the PATH.
test-image: $(GOLANGCI_LINT)
	cd deploy/image && go test -count=1 . && $(GOLANGCI_LINT) run

# PACKAGES narrows a run to some Go packages.
test: test-go $(if $(filter ./...,$(PACKAGES)),test-clients)

# The Python client and the official A2A SDKs. Without Python or Node.js it says what it skips.
test-clients:
	@clients/run test

GO_TEST = SLUICE_TEST_SKIPPED=$$skipped go test -count=1 -timeout 15m $(TESTFLAGS)

# The packages in RACE run under the race detector.
# go test hides a skip unless it is verbose, so skips are also listed in a file.
test-go:
	@skipped=$$(mktemp) && trap 'rm -f "$$skipped"' EXIT && \
	raced=$(if $(RACE),$$(go list $(RACE))) && all=$$(go list $(PACKAGES)) || exit; \
	plain=$$(echo "$$all" | grep -vxF "$$raced"); status=0; \
	[ -z "$$raced" ] || $(GO_TEST) -race $$raced || status=1; \
	[ -z "$$plain" ] || $(GO_TEST) $$plain || status=1; \
	if [ -s "$$skipped" ]; then \
		echo; echo "*** SKIPPED, because a program is missing:"; \
		sort -u "$$skipped" | sed 's/^/***   /'; \
	fi; exit $$status

# Needs MODEL_URL, the base URL of a running llama.cpp server.
test-model:
	go test -count=1 -timeout 15m -tags model -p 1 -parallel 1 -run RealModel -v ./internal/guardrail ./services/router

lint: breaking $(GOLANGCI_LINT)
	$(BUF) lint
	$(GOLANGCI_LINT) run $(PACKAGES)
	cd bench/peers && $(GOLANGCI_LINT) run
	clients/run lint

BASELINES := internal/testkit/compat/testdata

breaking: $(BUF)
	for release in $(BASELINES)/*; do $(BUF) breaking --against $$release/proto.binpb || exit; done

# Records what this release stores and speaks, for later ones to be held to. Needs PostgreSQL.
baseline: $(BUF)
	mkdir $(BASELINES)/$(or $(NAME),$(error name the release: make baseline NAME=v3))
	CI=true go test -count=1 ./internal/testkit/compat -write $(NAME) && \
		$(BUF) build --exclude-source-info -o $(BASELINES)/$(NAME)/proto.binpb || { rm -r $(BASELINES)/$(NAME); exit 1; }

generate: $(BUF)
	$(BUF) generate
	clients/run generate

check-generated: $(BUF)
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(BUF) generate -o "$$fresh" && \
	for file in $$(find proto internal -name '*.pb.go') $$(cd "$$fresh" && find . -type f); do \
		cmp "$$file" "$$fresh/$$file" || { echo "The generated code is out of date: run make generate."; exit 1; }; \
	done
	clients/run check-generated

# The parts of deploy/k8s that follow from the Helm chart, the permissions table and the example projects.
deploy-files: kube-tools
	go test -count=1 ./deploy/k8s -run TestGeneratedFilesAreCurrent -update

# What the tests of deploy/k8s run. Needs micromamba. promtool is looked for on the PATH.
kube-tools:
	test -x $(SLUICE_TEST_KUBE_BIN)/kube-apiserver || micromamba create -y -q -p $(TOOLS)/kubernetes-$(KUBERNETES_VERSION) -c conda-forge \
		kubernetes-server=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION) etcd=3.4.16
	test -x $(SLUICE_TEST_KUBE_BIN)/helm || micromamba install -y -q -p $(TOOLS)/kubernetes-$(KUBERNETES_VERSION) -c conda-forge \
		kubernetes-helm=$(HELM_VERSION)

# One package at a time, so that benchmarks do not compete.
bench:
	go test -p 1 -run '^$$' -bench '$(BENCH)' -benchmem $(PACKAGES)

# These need Linux and PostgreSQL. CHAOSFLAGS takes -seed, -tasks, -rate, -backend and -faults.
CHAOS = go test -count=1 -timeout 2h -tags chaos -v ./internal/testkit/chaos

chaos:
	$(CHAOS) -run 'Faults|DyingGateways' $(CHAOSFLAGS)

chaos-short:
	$(CHAOS) -run 'Faults|RollingRestart|PointAt|UpGoesOn' -tasks 1000 -faults killed,silent $(CHAOSFLAGS)

chaos-outages:
	$(CHAOS) -run 'Outages|UpGoesOn' $(CHAOSFLAGS)

OLDEST_NATS = v$(shell sed -n 's/.*LeastServer *= "\(.*\)"/\1/p' internal/bus/server.go)

chaos-oldest:
	GOBIN=$(TOOLS)/nats-$(OLDEST_NATS) go install github.com/nats-io/nats-server/v2@$(OLDEST_NATS)
	$(CHAOS) -run Faults -tasks 2000 -faults killed,silent,majority -nats $(TOOLS)/nats-$(OLDEST_NATS)/nats-server $(CHAOSFLAGS)

chaos-proof:
	$(CHAOS) -run CheckerCanFail $(CHAOSFLAGS)

load:
	$(CHAOS) -run Overload -bench 'Scaling|Floods' -benchtime 1x $(CHAOSFLAGS)

# CHAOSFLAGS takes -stored.
crowd:
	$(CHAOS) -run '^$$' -bench 'Tasks|IdleMemory' -benchtime 1x $(CHAOSFLAGS)

# The runbook's upgrade and renewals, on local processes. Needs PostgreSQL.
test-runbook: kube-tools
	go test -count=1 -timeout 20m -tags chaos -v ./deploy/k8s -run 'TheUpgrade|Renewals'

# Runs on pods, in a QEMU guest or with CLUSTERFLAGS=-current in your cluster. See docs/kubernetes.md.
cluster-test: kube-tools $(COREDNS)
	cd internal/testkit/chaos && go test -count=1 -timeout 2h -tags chaos,cluster -v -run 'TestOnPods$(PHASES:%=/%)' \
		-guest $(TOOLS)/guest -coredns $(COREDNS) $(CLUSTERFLAGS)

demo: build
	go build -o bin/desk-agents ./examples/support-desk/agents
	@sh examples/support-desk/demo.sh bin

clean:
	rm -rf bin dist

$(COREDNS):
	micromamba create -y -q -p $(TOOLS)/coredns-$(COREDNS_VERSION) -c conda-forge coredns=$(COREDNS_VERSION)

$(BUF):
	GOBIN=$(@D) go install github.com/bufbuild/buf/cmd/buf@$(BUF_VERSION)

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
