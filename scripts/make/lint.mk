# Formatting, linters and type checks. FILES narrows them to some files.

FILES ?= $(shell git ls-files --cached --others --exclude-standard)
C_FILES = $(filter %.c %.h %.cpp,$(FILES))
PYTHON_FILES = $(filter %.py,$(FILES))
TYPED_PYTHON_FILES = $(filter-out tests/e2e/%,$(PYTHON_FILES))
SHELL_FILES = $(shell grep -lsE '^\#!/(usr/)?bin/(env )?(ba)?sh' $(FILES) /dev/null)

# A benchmark's inputs are data: they only pull in other people's code, for LLVM to compile.
TIDY_TARGETS = $(addprefix tidy/,$(filter-out tests/bench/inputs/%,$(filter %.c %.cpp,$(FILES))))

.PHONY: format lint lint-includes tidy

format:
	$(if $(C_FILES),clang-format -i $(C_FILES))

lint-includes:
	$(if $(filter user/%,$(C_FILES)),@$(PYTHON) scripts/include_cycles.py user)

lint: lint-includes
	$(if $(C_FILES),@clang-format --dry-run --Werror $(C_FILES))
	$(if $(SHELL_FILES),shellcheck $(SHELL_FILES))
	$(if $(PYTHON_FILES),@$(PYTHON) -m flake8 $(PYTHON_FILES))
	$(if $(TYPED_PYTHON_FILES),@MYPYPATH=tests $(PYTHON) -m mypy $(TYPED_PYTHON_FILES))
	$(if $(TIDY_TARGETS),@$(MAKE) --no-print-directory $(TIDY_TARGETS))

tidy/bpf/%.c:
	@clang-tidy --quiet bpf/$*.c -- $(BPF_FLAGS) -fno-caret-diagnostics

tidy/tests/bpf/%.c:
	@clang-tidy --quiet tests/bpf/$*.c -- $(BPF_FLAGS) -fno-caret-diagnostics

tidy/%.cpp:
	@clang-tidy --quiet $*.cpp -- -std=gnu++17 -fno-caret-diagnostics $(TIDY_CXXFLAGS)

tidy/tests/programs/coroutine.cpp: TIDY_CXXFLAGS += -std=gnu++20
tidy/tests/programs/arm64/%: private PREPROCESS = -std=gnu11 --target=aarch64-linux-gnu \
	--sysroot=$$(scripts/cross/sysroot)
tidy/user/machine/arm64/host/%: private PREPROCESS := --target=aarch64-linux-gnu \
	--sysroot=$$(scripts/cross/sysroot) $(subst /usr/include/x86_64,=/usr/include/aarch64,$(PREPROCESS))
tidy/tests/bench/programs/%: PREPROCESS += -isystem /usr/lib/llvm-22/include

tidy/%.c: | $(SKELETONS) $(TEST_SKELETONS) $(SCHEMA_SOURCES)
	@clang-tidy --quiet $*.c -- $(PREPROCESS) -fno-caret-diagnostics
