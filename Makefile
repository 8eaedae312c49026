# A thin front for CMake and the scripts. `make` only builds; the other targets first install what they lack.
BUILD ?= build
CMAKE_FLAGS ?=
MAKEFLAGS += --no-print-directory

.PHONY: all install deps demo test test-aarch64 test-browsers test-chdb test-runtimes test-threads lint bench fuzz static deb clean

all:
	@scripts/deps check build
	@cmake -S . -B $(BUILD) $(CMAKE_FLAGS) --log-level=WARNING >/dev/null
	@$(BUILD_WRAPPER) cmake --build $(BUILD) --parallel $$(nproc) --target all $(TARGETS)

# It builds only if nothing is built, for sudo would leave root's files in the build folder.
install: $(if $(wildcard $(BUILD)/perflame),,all)
	@cmake --install $(BUILD) $(if $(PREFIX),--prefix "$(PREFIX)")

deps:
	@scripts/deps install build test lint bench

demo:
	@scripts/deps install build
	@$(MAKE) all BUILD_WRAPPER=scripts/show-progress
	@scripts/demo $(BUILD)

test:
	@scripts/deps install build test
	@$(MAKE) all TARGETS=test_programs
	@scripts/test $(BUILD) $(TESTS)

lint:
	@scripts/deps install build test lint
	@$(MAKE) all
	@scripts/lint $(BUILD)

bench:
	@scripts/deps install build bench
	@$(MAKE) all
	@PERFLAME_BUILD=$(BUILD) PATH="$$PATH:$$PWD/build/tools/bin" python3 bench/bench.py $(BENCH)

test-aarch64:
	@scripts/deps install build test
	@scripts/test-aarch64 $(TESTS)

test-browsers:
	@PERFLAME_ALL_BROWSERS=1 $(MAKE) test TESTS="tests/browser $(TESTS)"

test-chdb:
	@scripts/install-chdb
	@PERFLAME_CHDB="$$PWD/build/chdb" $(MAKE) test TESTS="tests/fleet $(TESTS)"

test-runtimes:
	@scripts/install-runtimes
	@PERFLAME_ALL_RUNTIMES=1 $(MAKE) test TESTS="-m runtimes $(TESTS)"

test-threads:
	@$(MAKE) test BUILD=build/threads CMAKE_FLAGS="$(CMAKE_FLAGS) -DPERFLAME_SANITIZE_THREADS=ON" \
	    TESTS="-m threads $(TESTS)"

static:
	@$(MAKE) all BUILD=build/static CMAKE_FLAGS=-DPERFLAME_STATIC=ON

deb: all
	@cd $(BUILD) && cpack

# SECONDS for each of the PARSERS, or for all of them.
SECONDS ?= 600
fuzz:
	@scripts/deps install build test fuzz
	@$(MAKE) all BUILD=build/fuzz TARGETS="fuzzer test_programs" \
	    CMAKE_FLAGS="-DCMAKE_C_COMPILER=clang -DPERFLAME_SANITIZE=ON -DPERFLAME_FUZZ=ON"
	@scripts/fuzz build/fuzz $(SECONDS) $(PARSERS)

clean:
	rm -rf build
