# Tests, and the programs that only tests and benchmarks use.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
SANITIZED := $(BUILD)/sanitized
SANITIZER_FLAGS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
PYTEST := $(PYTHON) -m pytest -q -n auto --dist loadfile

.PHONY: test test-programs unit e2e sanitize bench

test: test-programs
	$(MAKE) unit
	$(MAKE) sanitize
	$(MAKE) e2e

test-programs: all dist $(UNIT_TESTS) $(TOOLS)

vpath %.bpf.c tests
$(UNIT_TESTS:=.o) $(TOOLS:=.o): | $(TEST_SKELETONS)
# Tests compile the interpreter as ordinary C.
$(BUILD)/tests/%.o tidy/tests/%.c: private PREPROCESS += -Ibpf/$(MACHINE)

$(UNIT_TESTS): %: %.o $(ARCHIVE)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -lcmocka -o $@

$(TOOLS): %: %.o $(ARCHIVE)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do echo "$$test"; $$test; done

e2e: all dist $(TOOLS) $(filter $(BUILD)/tests/unit/hardware_%,$(UNIT_TESTS))
	BPFPROF_BUILD=$(BUILD) $(PYTEST) --ignore=tests/e2e/arm64 tests/e2e

sanitize: all $(TOOLS)
	$(MAKE) BUILD=$(SANITIZED) CFLAGS='$(SANITIZER_FLAGS)' all unit seeded
	BPFPROF_BUILD=$(BUILD) BPFPROF=$(SANITIZED)/bpfprof $(PYTEST) -m format \
		--ignore=tests/e2e/arm64 tests/e2e

bench: all $(TOOLS)
	set -f; BPFPROF_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench $(ONLY)
