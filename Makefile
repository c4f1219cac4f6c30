VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.1.0-dev)
ARCH ?= $(shell go env GOARCH)
SHARED ?= $(abspath ../shared)
PYTHON ?= python3
PACKAGES ?= ./...
export VERSION SHARED PYTHON

# Everything but `test` builds with the same settings, so that the dependencies are compiled twice and no more.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath
LDFLAGS := -X planwright.dev/planwright/internal/version.release=$(VERSION)
# `lint` vets. Most tests wait for a cluster, so more of them run at once than there are cores.
TEST := go test -count=1 -vet=off -parallel 8 -timeout 20m
TOOLS := $(CURDIR)/bin/tools
LINT_VERSION := 2.12.2
LINT := .cache/programs/golangci-lint-$(LINT_VERSION)
# Installing ahead of the tests keeps it out of their timeouts, and the e2e tests have no network.
install = @for program in $(1); do '$(TOOLS)/cluster' -which $$program >/dev/null || exit; done

.PHONY: help demo demo-down build run test lint linter alerts generate verify conformance check-profiles boot-profile e2e bench image dist programs tools bin/image.tar
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-15s %s\n", $$1, $$2}' Makefile

demo: build programs ## Start a local cluster with simulated pods, and run an example on it
	@hack/demo.sh

demo-down: ## Stop the demo's cluster
	go run ./hack/cluster -dir .cache/demo -stop

build: ## Build bin/controller and bin/kubectl-planwright
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

run: build ## Run the controller against your kubeconfig (WEBHOOK_URL=https://127.0.0.1:9443 adds admission, ARGS adds flags)
	bin/controller $(if $(WEBHOOK_URL),--webhook-url '$(WEBHOOK_URL)') $(ARGS)

test: programs ## Run the unit and integration tests with the race detector
	CGO_ENABLED=1 go build -race -o bin/race/ ./cmd/...
	CGO_ENABLED=1 PLANWRIGHT_BIN='$(CURDIR)/bin/race' $(TEST) -race $(ARGS) $(PACKAGES)

linter: $(LINT)/bin/golangci-lint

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

conformance: build programs ## Run KUDO's test cases and packages from ../shared
	PATH='$(TOOLS)':"$$PATH" '$(TOOLS)/cluster' -dir bin/conformance -controller bin/controller \
		$(PYTHON) '$(SHARED)/conformance/run' '$(SHARED)'/conformance/cases/*
	PLANWRIGHT_BIN='$(CURDIR)/bin' $(TEST) -tags shared $(ARGS) ./test/shared/...

check-profiles: ## Run cloud-init's, Ignition's and kubeadm's validators and shellcheck on the default profiles (Debian)
	hack/check-profiles.sh $(ARGS)

boot-profile: build ## Boot osp-debian with cloud-init in a container, and join it to a cluster (Debian, root)
	CLI='$(CURDIR)/bin/kubectl-planwright' hack/boot-profile.sh

e2e: build programs bin/image.tar ## Test the image on a real one-node cluster (Linux, root)
	$(call install,kube-scheduler kubelet kube-proxy)
	PATH='$(TOOLS)':"$$PATH" PLANWRIGHT_BIN='$(CURDIR)/bin' $(TEST) -parallel 16 -tags e2e \
		-exec "'$(CURDIR)/test/e2e/isolate.sh'" -v $(ARGS) ./test/e2e

bench: build ## Measure the controller on a local cluster
	go run ./test/bench $(if $(wildcard $(SHARED)/packages),-packages '$(SHARED)/packages') $(ARGS)

image: bin/image.tar ## Build bin/image.tar without Docker, and push it if IMAGE=registry/name:tag is given
	$(if $(IMAGE),'$(TOOLS)/image' push $< "$$IMAGE")

bin/image.tar:
	GOOS=linux GOARCH=$(ARCH) go build -ldflags '-s -w $(LDFLAGS)' -o bin/image/controller ./cmd/controller
	go -C hack/image build -o '$(TOOLS)/image' .
	'$(TOOLS)/image' build -root bin/image -arch $(ARCH) -ca-certificates -user 65532:65532 \
		-name localhost/planwright:dev -output $@ /controller

dist: ## Build release archives, checksums and manifests into dist/
	LDFLAGS='-s -w $(LDFLAGS)' hack/dist.sh

programs: tools ## Install etcd and the Kubernetes control plane into .cache, unless they are on PATH
	$(call install,etcd kubectl kube-apiserver kube-controller-manager)

tools:
	go build -o '$(TOOLS)/' ./hack/cluster
	ln -sf ../kubectl-planwright '$(TOOLS)/kubectl-kudo'

$(LINT)/bin/golangci-lint:
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix '$(CURDIR)/$(LINT)' --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION); \
	else GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); fi
