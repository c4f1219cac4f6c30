VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.1.0-dev)
ARCH ?= $(shell go env GOARCH)
SHARED ?= $(abspath ../shared)
PYTHON ?= python3
export VERSION SHARED PYTHON

# Everything but `test` builds without cgo, so that Go's cache holds two copies of the dependencies and no more.
export CGO_ENABLED := 0
LDFLAGS := -X planwright.dev/planwright/internal/version.release=$(VERSION)
TEST := go test -count=1 -timeout 30m
TOOLS := $(CURDIR)/bin/tools
LINT_VERSION := 2.12.2
LINT := .cache/programs/golangci-lint-$(LINT_VERSION)

.PHONY: help demo demo-down build run test lint alerts generate verify conformance check-profiles boot-profile e2e bench image dist tools
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-15s %s\n", $$1, $$2}' Makefile

demo: build tools ## Start a local cluster with simulated pods, and run an example on it
	@hack/demo.sh

demo-down: ## Stop the demo's cluster
	go run ./hack/cluster -dir .cache/demo -stop

build: ## Build bin/controller and bin/kubectl-planwright
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

run: build ## Run the controller against your kubeconfig (WEBHOOK_URL=https://127.0.0.1:9443 adds admission, ARGS adds flags)
	bin/controller $(if $(WEBHOOK_URL),--webhook-url '$(WEBHOOK_URL)') $(ARGS)

test: export CGO_ENABLED := 1
test: ## Run the unit and integration tests with the race detector
	go build -race -o bin/race/ ./cmd/...
	PLANWRIGHT_BIN='$(CURDIR)/bin/race' $(TEST) -race $(ARGS) ./...

lint: $(LINT)/bin/golangci-lint ## Run the linters
	$< run
	cd hack/image && ../../$< run

alerts: ## Check and test the alert rules (needs promtool)
	promtool check rules deploy/monitoring/alerts.yaml
	promtool test rules deploy/monitoring/alerts_test.yaml

generate: ## Regenerate the clients, the CRDs and deploy/install.yaml
	hack/update-codegen.sh
	go generate ./...

verify: ## Fail if a generated file or a go.mod is stale
	hack/verify-codegen.sh
	go mod tidy -diff
	go -C hack/image mod tidy -diff

conformance: build tools ## Run KUDO's test cases and packages from ../shared
	PATH='$(TOOLS)':"$$PATH" '$(TOOLS)/cluster' -dir bin/conformance -controller bin/controller \
		$(PYTHON) '$(SHARED)/conformance/run' '$(SHARED)'/conformance/cases/*
	PLANWRIGHT_BIN='$(CURDIR)/bin' $(TEST) -tags shared $(ARGS) ./test/shared/...

check-profiles: ## Run cloud-init's, Ignition's and kubeadm's validators and shellcheck on the default profiles (Debian)
	hack/check-profiles.sh $(ARGS)

boot-profile: build ## Boot osp-debian with cloud-init in a container, and join it to a cluster (Debian, root)
	CLI='$(CURDIR)/bin/kubectl-planwright' hack/boot-profile.sh

e2e: export IMAGE :=
e2e: build tools image ## Test the image on a real one-node cluster (Linux, root)
	for program in etcd kubectl kubelet kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do \
		'$(TOOLS)/cluster' -which $$program >/dev/null || exit; done
	PLANWRIGHT_BIN='$(CURDIR)/bin' $(TEST) -tags e2e -exec '$(CURDIR)/test/e2e/isolate.sh' -v $(ARGS) ./test/e2e

bench: build ## Measure the controller on a local cluster
	go run ./test/bench $(ARGS)

image: ## Build bin/image.tar without Docker, and push it if IMAGE=registry/name:tag is given
	GOOS=linux GOARCH=$(ARCH) go build -ldflags '-s -w $(LDFLAGS)' -o bin/image/controller ./cmd/controller
	go -C hack/image build -o '$(TOOLS)/image' .
	'$(TOOLS)/image' build -root bin/image -arch $(ARCH) -ca-certificates -user 65532:65532 -output bin/image.tar \
		$(if $(IMAGE),-push -name "$$IMAGE",-name 'planwright:$(VERSION)') /controller

dist: ## Build release archives, checksums and manifests into dist/
	LDFLAGS='-s -w $(LDFLAGS)' hack/dist.sh

tools:
	go build -o '$(TOOLS)/' ./hack/cluster
	ln -sf ../kubectl-planwright '$(TOOLS)/kubectl-kudo'

$(LINT)/bin/golangci-lint:
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix '$(CURDIR)/$(LINT)' --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION); \
	else GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); fi
