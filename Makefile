# A thin layer over Meson. CONTRIBUTING.md describes each target.

BUILD ?= build
PREFIX ?= /usr/local
LIBDIR ?= lib
MESON_OPTIONS ?=
# What to build, if not everything.
TARGETS ?=
# Further arguments for pytest, the benchmarks or the linters, such as ARGS='-k timeout'.
ARGS ?=
# The system's Python comes first, since that is the one that the packages install pytest for.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
# Tests spend much of their time waiting, so there are more workers than CPUs.
WORKERS ?= $(shell cpus=$$(nproc); echo $$((cpus < 3 ? cpus * 3 : 8)))

# Unlike $(abspath), this keeps spaces, and expands the ~ that some shells leave alone in PREFIX=~/.local.
absolute = $(if $(1),$(shell realpath -ms '$(patsubst ~/%,$(HOME)/%,$(1))'))
OPTIONS = --prefix='$(call absolute,$(PREFIX))' --libdir='$(LIBDIR)' $(MESON_OPTIONS)
IN_BUILD = CORDON_BUILD_DIR='$(call absolute,$(BUILD))'
PYTEST = $(IN_BUILD) $(PYTHON) -m pytest -q
AGAIN = $(MAKE) --no-print-directory
# The sanitizers' own checks make GCC warn falsely; the plain build is the one that judges warnings.
SANITIZED = BUILD=build-sanitized MESON_OPTIONS='-Db_sanitize=address,undefined -Doptimization=1 -Dwerror=false'
FUZZ_FLAGS = -fsanitize=fuzzer-no-link -fprofile-instr-generate
FUZZ_OPTIONS = -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dwerror=false \
	-Dc_args="$(FUZZ_FLAGS) -fcoverage-mapping" -Dc_link_args="$(FUZZ_FLAGS)"

.PHONY: all configure demo test test-unit test-system test-install test-smoke test-engines test-all sanitized \
	test-unit-sanitized test-sanitized lint format docs fuzz bench record-release faults soak install deb packages wheel tarball clean
.NOTPARALLEL:

all: configure
	ninja -C $(BUILD) $(TARGETS)

configure:
	@tools/configure $(BUILD) $(OPTIONS)

# `make with-build+test` installs the missing packages for those purposes, and then builds.
with-%:
	@tools/setup $(subst +, ,$*)
	@$(AGAIN) all

demo: with-build+demo
	@tools/demo $(BUILD)/cordon

test: test-unit test-system test-install

test-unit: with-build+test
	meson test -C $(BUILD) --no-rebuild --print-errorlogs

test-system: with-build+test
	$(PYTEST) -n $(WORKERS) $(ARGS)

# Alone, since it reconfigures the build for other prefixes.
test-install: with-build+test
	$(PYTEST) tests/install

test-smoke: with-build+test+engines
	$(PYTEST) tests/engines/test_smoke.py $(ARGS)

test-engines: with-build+test+engines
	$(PYTEST) -n 2 --dist loadfile tests/engines $(ARGS)

sanitized:
	@$(AGAIN) with-build+test $(SANITIZED)

test-unit-sanitized:
	@UBSAN_OPTIONS=halt_on_error=1 $(AGAIN) test-unit $(SANITIZED) TARGETS=unit-tests

# Older kernels are left out: they change what the kernel does more than what Cordon does.
test-sanitized: test-unit-sanitized
	@UBSAN_OPTIONS=halt_on_error=1 CORDON_TEST_PROVIDERS=native,bubblewrap,landlock,host \
		$(AGAIN) test-system $(SANITIZED)

test-all:
	@.ci/run --all

fuzz:
	@tools/setup build test fuzz
	@CC=clang LLVM_PROFILE_FILE=/dev/null tools/configure build-fuzz $(FUZZ_OPTIONS)
	LLVM_PROFILE_FILE=/dev/null ninja -C build-fuzz tests/fuzz/fuzzer
	@CORDON_BUILD_DIR=build-fuzz PYTHONPATH=tests $(PYTHON) -m fuzz $(ARGS)

# clang-tidy needs the build's generated headers, and mypy and tsc the packages' options.
lint: with-build+test+lint packages
	@BUILD=$(BUILD) tools/lint $(ARGS)

format:
	@tools/lint --format $(ARGS)

docs: all
	$(BUILD)/cordon help --format markdown >docs/reference/commands.md

bench: with-build+test
	@$(IN_BUILD) $(PYTHON) -m bench $(ARGS)

record-release: with-build+test
	$(IN_BUILD) PYTHONPATH=tests $(PYTHON) -m support.releases

faults: with-build+test
	CORDON_TEST_FAULTS=all $(PYTEST) -n $(WORKERS) -rP tests/system/sandbox/test_faults.py $(ARGS)

soak: with-build+test
	@PYTHONPATH=tests $(IN_BUILD) $(PYTHON) -m soak $(ARGS)

install: all
	DESTDIR='$(call absolute,$(DESTDIR))' meson install -C $(BUILD) --no-rebuild --quiet

deb:
	@tools/setup build deb
	@packaging/build-deb $(BUILD)

packages: with-build+tarball
	@$(IN_BUILD) bindings/assemble.py python node

wheel: with-build+wheel
	$(IN_BUILD) pip wheel --quiet --no-deps --wheel-dir $(BUILD) .

tarball: with-build+tarball
	$(IN_BUILD) npm pack --silent --pack-destination $(BUILD)

clean:
	rm -rf build build-fuzz build-package build-sanitized build-tools node_modules
	rm -rf bindings/python/cordon/_native bindings/python/cordon/_options.py
	rm -rf bindings/node/dist bindings/node/native bindings/node/src/options.ts
