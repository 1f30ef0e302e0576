# Tests, lint, the demo and benchmarks. Whatever needs a server gets a private one.

CLUSTER = PG_CONFIG='$(PG_CONFIG)' $(root)/test/scripts/cluster
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
SUBMAKE = $(MAKE) --no-print-directory -f $(root)/Makefile

.PHONY: deps test test-extension psql

deps:
	@$(root)/test/scripts/deps

test: deps
	$(SUBMAKE) -j$(JOBS) all
	$(SUBMAKE) test-extension

# Pick tests with REGRESS=... ISOLATION=...
test-extension: all
	$(CLUSTER) with $(SUBMAKE) installcheck

psql: all
	$(CLUSTER) with sh -c 'psql -qc "CREATE EXTENSION idem" && psql'

.PHONY: lint
lint:
	@$(root)/test/scripts/deps lint
	@EXTENSION_FLAGS='$(EXTENSION_FLAGS) $(filter -D%,$(CPPFLAGS))' $(root)/test/scripts/lint $(UNITS)
