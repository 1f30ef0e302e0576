# Tests, lint, the demo and benchmarks. Whatever needs a server gets a private one.

CLUSTER = PG_CONFIG='$(PG_CONFIG)' $(root)/test/scripts/cluster
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
SUBMAKE = $(MAKE) --no-print-directory -f $(root)/Makefile

.PHONY: deps test test-extension test-client demo bench psql

deps:
	@$(root)/test/scripts/deps

test:
	@$(root)/test/scripts/deps extension client test
	$(SUBMAKE) -j$(JOBS) all
	$(SUBMAKE) test-extension
	$(SUBMAKE) test-client

# Pick tests with REGRESS=... ISOLATION=...
test-extension: all
	$(CLUSTER) with $(SUBMAKE) installcheck

# Pick a folder of test/, or "examples", with SUITE=..., and its tests with FILTER='Run.*'.
# IDEM_TEST_PGBOUNCER=1 runs them through PgBouncer.
test-client: all
	$(call cmake_build,test,$(if $(SUITE),$(patsubst test_examples,examples,test_$(SUITE)),tests),-UIDEM_DEMO_ONLY)
	GTEST_FILTER='$(or $(FILTER),*)' $(CLUSTER) with fsync=off max_connections=200 \
		ctest --test-dir $(CMAKE_BUILDS)/test --parallel $(JOBS) --timeout 600 --no-tests=error \
		$(if $(SUITE),--label-regex '^$(SUITE)$$' --verbose,--output-on-failure)

demo:
	@$(root)/test/scripts/deps extension client
	@$(SUBMAKE) --silent -j$(JOBS) all
	$(call cmake_build,test,demo,-DIDEM_DEMO_ONLY=ON)
	@$(CLUSTER) with $(CMAKE_BUILDS)/test/demo

# Pass options with BENCH=...; BENCH=--help lists them, and the rows.
bench:
	@$(root)/test/scripts/deps extension client test bench
	@$(SUBMAKE) --silent -j$(JOBS) all
	$(call cmake_build,test,bench,-UIDEM_DEMO_ONLY)
	@$(CLUSTER) with shared_buffers=1GB min_wal_size=4GB max_wal_size=4GB max_connections=200 \
		$(CMAKE_BUILDS)/test/bench $(BENCH)

# After installing the extension and the client, from source or from the packages.
.PHONY: check-installed
check-installed:
	IDEM_TEST_INSTALLED=1 $(CLUSTER) with $(root)/test/scripts/check-installed

psql: all
	$(CLUSTER) with sh -c 'psql -qc "CREATE EXTENSION idem" && psql'

.PHONY: lint
lint:
	@$(root)/test/scripts/deps lint
	@EXTENSION_FLAGS='$(EXTENSION_FLAGS) $(filter -D%,$(CPPFLAGS))' $(root)/test/scripts/lint $(UNITS)

# Longer runs, which `make test` leaves out. REGRESS, ISOLATION, SUITE and FILTER pick tests here too.
.PHONY: test-matrix test-pgbouncer test-valgrind test-asan test-tsan torture

# TORTURE_SEED repeats the faults of an earlier run.
torture:
	@$(root)/test/scripts/deps extension client test
	@$(SUBMAKE) --silent -j$(JOBS) all
	$(call cmake_build,test,test_torture)
	@TORTURE_SEED=$(or $(TORTURE_SEED),$$(date +%s)) TORTURE_FAULTS=$(or $(TORTURE_FAULTS),200) \
		TORTURE_OPERATIONS=$(or $(TORTURE_OPERATIONS),5000000) $(CLUSTER) with \
		$(CMAKE_BUILDS)/test/test_torture --gtest_filter=Torture.KeepsEveryPromise --gtest_brief=1

# Pick parts with PARTS=..., and say where packages go with MATRIX_PREFIX=...
test-matrix:
	$(root)/test/scripts/matrix $(PARTS)

test-pgbouncer:
	IDEM_TEST_PGBOUNCER=1 $(SUBMAKE) test-client

test-valgrind: all
	$(CLUSTER) with fsync=off autovacuum=off jit=off \
		$(root)/test/scripts/under-valgrind $(SUBMAKE) installcheck

# Reports go to files, because nothing shows what a relay that a test starts has printed.
test-asan: SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS \
	-static-libasan -static-libubsan
test-tsan: SANITIZE = -fsanitize=thread
# librdkafka starts C11 threads, which ThreadSanitizer does not know of, and crashes in.
test-tsan: export FILTER ?= -*Kafka*:*kafka*
test-asan test-tsan: REPORTS = $(CURDIR)/build/$@/reports
test-asan test-tsan:
	rm -rf '$(REPORTS)' && mkdir -p '$(REPORTS)'
	LSAN_OPTIONS='suppressions="$(abspath $(root))/test/scripts/leaks.supp":print_suppressions=0' \
	$(foreach tool,ASAN UBSAN TSAN,$(tool)_OPTIONS='log_path="$(REPORTS)/report"') \
	$(SUBMAKE) test-client CMAKE_BUILDS=build/$@ CMAKE_FLAGS='$(CMAKE_FLAGS) -DCMAKE_BUILD_TYPE=None \
		-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DCMAKE_CXX_FLAGS="-g1 $(SANITIZE)"'; \
	passed=$$?; ! grep -rh . '$(REPORTS)' && exit $$passed
