# Tests, and the programs that only tests and benchmarks use.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c tests/tools/x86/*.c))
SANITIZED := $(BUILD)/sanitized
SANITIZER_FLAGS := -Og -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# -Og compiles much faster than -O1, but gives false warnings. The ordinary build checks for those.
SANITIZED_BUILD := BUILD=$(SANITIZED) CFLAGS='$(SANITIZER_FLAGS) -Wno-error'
PYTEST := $(PYTHON) -m pytest -q -n auto --dist loadfile

.PHONY: test test-programs unit e2e while-idle sanitized-programs sanitize bench

test: test-programs
	$(MAKE) unit
	$(MAKE) e2e while-idle
	$(MAKE) sanitize test-arm64-short

# End-to-end tests spend much of their time waiting. This work uses the CPUs that they leave idle,
# and gives way whenever they run. WHILE_IDLE names more targets for it, such as lint.
while-idle:
	chrt --idle 0 $(MAKE) --silent arm64-programs sanitized-programs $(WHILE_IDLE)

test-programs: all dist $(UNIT_TESTS) $(TOOLS)

vpath %.bpf.c tests
$(UNIT_TESTS:=.o) $(TOOLS:=.o): | $(TEST_SKELETONS)
# Tests compile the interpreter as ordinary C.
$(BUILD)/tests/%.o tidy/tests/%.c: private PREPROCESS += -Ibpf/$(MACHINE)

$(UNIT_TESTS): %: %.o $(ARCHIVE)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -lcmocka -o $@

# The interpreter for A64 runs on any machine, as C and as BPF, and so do the tools that check it.
ARM64_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/arm64/*.c))
ARM64_SKELETON := $(BUILD)/gen/arm64/lookahead_steps.skel.h
ARM64_TOOL_CHECKS := $(ARM64_TOOLS:$(BUILD)/%=tidy/%.c)

$(ARM64_TOOLS:=.o) $(ARM64_TOOL_CHECKS): | $(ARM64_SKELETON)
$(ARM64_TOOLS:=.o) $(ARM64_TOOL_CHECKS): private PREPROCESS += -iquote $(dir $(ARM64_SKELETON))
$(ARM64_TOOLS:=.o) $(ARM64_TOOL_CHECKS) $(BUILD)/tests/unit/lookahead_arm64_test.o \
	tidy/tests/unit/lookahead_arm64_test.c: private MACHINE := arm64

$(BUILD)/bpf/arm64/%.bpf.o: private MACHINE := arm64
$(BUILD)/bpf/arm64/%.bpf.o: tests/bpf/%.bpf.c Makefile
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(TOOLS) $(ARM64_TOOLS): %: %.o $(ARCHIVE)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do echo "$$test"; $$test; done

e2e: all dist $(TOOLS) $(filter $(BUILD)/tests/unit/hardware_%,$(UNIT_TESTS))
	BPFPROF_BUILD=$(BUILD) $(PYTEST) --ignore=tests/e2e/arm64 tests/e2e

sanitized-programs:
	$(MAKE) $(SANITIZED_BUILD) all $(patsubst $(BUILD)/%,$(SANITIZED)/%,$(UNIT_TESTS) $(FUZZ_TESTS))

sanitize: all $(TOOLS)
	$(MAKE) $(SANITIZED_BUILD) all unit seeded
	BPFPROF_BUILD=$(BUILD) BPFPROF=$(SANITIZED)/bpfprof $(PYTEST) -m format \
		--ignore=tests/e2e/arm64 tests/e2e

bench: all $(TOOLS)
	set -f; BPFPROF_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench $(ONLY)
