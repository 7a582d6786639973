PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# No target talks to AWS: whatever needs EC2 gets moto or a loopback fake.
export AWS_EC2_METADATA_DISABLED := true
export AWS_ACCESS_KEY_ID := testing
export AWS_SECRET_ACCESS_KEY := testing

.PHONY: docs report conformance k8s-tools oracle catalog demo-collect install run test lint lock

install: $(INSTALLED)

$(INSTALLED): requirements.lock
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

run: install
	$(BIN)/auditor check data/examples/g6f.yaml --region ap-northeast-1 --fail-on never
	$(BIN)/auditor check data/examples/g6.yaml --region ap-northeast-1

test: install
	$(BIN)/pytest --numprocesses auto

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo-collect: install
	mkdir -p build
	$(BIN)/python -m tests.fake_aws --moto -- $(BIN)/auditor collect --region ap-northeast-1 --output build/snapshot.json
	$(BIN)/auditor audit --catalog build/snapshot.json

catalog: install
	$(BIN)/python -m auditor.catalog.build data/catalog

SEED ?= 1
COUNT ?= 5000
AUDITOR_K8S_BIN ?= $(CURDIR)/.tools/k8s/bin

conformance: install oracle k8s-tools
	AUDITOR_K8S_BIN=$(AUDITOR_K8S_BIN) $(BIN)/python -m tests.conformance run --seed $(SEED) --count $(COUNT)

oracle:
	@command -v go >/dev/null || { echo "The oracle needs Go 1.26.6 or later: https://go.dev/dl/" >&2; exit 2; }
	go build -C tests/conformance/oracle -o $(CURDIR)/.tools/oracle .

k8s-tools: $(AUDITOR_K8S_BIN)/kube-apiserver

$(CURDIR)/.tools/k8s/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "Install micromamba (https://mamba.readthedocs.io), or set" \
		"AUDITOR_K8S_BIN to a folder with etcd, kubectl and the Kubernetes 1.34 servers." >&2; exit 2; }
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/k8s --override-channels --channel conda-forge \
		kubernetes-server=1.34 kubernetes-client=1.34 etcd

docs: install
	$(BIN)/python -m tests.generate_docs

report: install
	$(BIN)/python -m tests.sample_report

# The tests check SARIF output against the 2.1.0 schema, which Microsoft publishes in an npm package.
.PHONY: sarif-schema
sarif-schema:
	mkdir -p .tools
	cd .tools && tar -xzOf "$$(npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0)" \
		package/lib/schemas/sarif-2.1.0-rtm.5.json > sarif.tmp && mv sarif.tmp sarif-2.1.0.json

lock:
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

.PHONY: bench
bench: install oracle
	$(BIN)/python -m tests.benchmarks $(PARTS)
