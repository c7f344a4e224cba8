# The tests of arm64, which run under emulation on an x86-64 machine.

.PHONY: arm64-programs test-arm64 test-arm64-short

# test.mk, which names the tools, is read after this file. So only a recipe can use those names.
arm64-programs: all dist
	$(MAKE) $(TOOLS) $(ARM64_TOOLS)
	$(MAKE) ARCH=aarch64 all dist

# One process runs them all, so that each guest boots only once.
test-arm64: arm64-programs
	BPFPROF_BUILD=$(BUILD) BPFPROF_ARM64=full $(PYTHON) -m pytest -q tests/e2e/arm64

test-arm64-short: arm64-programs
	BPFPROF_BUILD=$(BUILD) $(PYTHON) -m pytest -q -m short tests/e2e/arm64
