# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target for `make fuzz`, and a seeded test otherwise.

FUZZ_SECONDS ?= 600
FUZZED := $(BUILD)/fuzzed
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_TESTS := $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/%_fuzz)
FUZZ_MAIN ?= $(BUILD)/tests/fuzz/mutate.o
SEEDS := $(BUILD)/seeds

.PHONY: fuzz fuzzers seeded

$(FUZZ_TESTS): %: %.o $(filter %.o,$(FUZZ_MAIN)) $(ARCHIVE)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(filter-out %.o,$(FUZZ_MAIN)) $(LDLIBS) -o $@

$(SEEDS)/bolt $(SEEDS)/elf $(SEEDS)/dwarf: tests/programs/calls.c tests/programs/exceptions.cpp
	@mkdir -p $@
	gcc -O2 $(if $(filter dwarf,$(@F)),-gdwarf-4) -Wl,-z,noseparate-code $< -o $@/calls
	clang++-22 -O2 $(if $(filter dwarf,$(@F)),-g) -fuse-ld=lld $(lastword $^) -o $@/exceptions
	$(if $(filter elf,$(@F)),clang-22 --target=aarch64-linux-gnu -O2 -nostdlib -shared -fPIC -fuse-ld=lld \
		-mbranch-protection=standard tests/programs/switches.c -o $@/arm64)

# The seed is one file that is both a program and its .dwp package.
$(SEEDS)/packed_dwarf: tests/programs/calls.c
	@mkdir -p $@ $@.parts
	set -e; cd $@.parts; for version in 4 5; do \
		clang-22 -O2 -gdwarf-$$version -gsplit-dwarf -c $(abspath $<) -o calls.o; \
		clang-22 -fuse-ld=lld calls.o -o calls; llvm-dwp-22 calls.dwo -o package; \
		for name in $$(readelf -SW package | grep -o '\.debug_[a-z_.]*'); do \
			llvm-objcopy-22 --dump-section $$name=part package; \
			llvm-objcopy-22 --add-section $$name=part calls; \
		done; cp calls $(abspath $@)/$$version; done
	objcopy --compress-debug-sections=zstd $@/5 $@/zstd
	objcopy --compress-debug-sections=zlib-gnu $@/4 $@/zlib-gnu

$(SEEDS)/pseudo_probes: tests/programs/containers.cpp
	@mkdir -p $@
	clang++-22 -O2 -gline-tables-only -fpseudo-probe-for-profiling -fuse-ld=lld -Wl,-S $< -o $@/containers

# Version 2; version 5 with hashes; and functions that lie in several places.
$(SEEDS)/block_map: tests/programs/layout/main.c
	@mkdir -p $@ $@.parts
	set -e; dump() { name=$$1; shift; "$$@" -O2 -fbasic-block-address-map -c $< -o $@.parts/$$name; \
		llvm-objcopy-22 --dump-section .llvm_bb_addr_map=$@/$$name $@.parts/$$name; }; \
	dump plain clang-19; dump hashes clang-22 -mllvm -emit-bb-hash; \
	printf 'v1\nf main\nc 0\n' >$@.parts/list; \
	dump ranges clang-22 -fbasic-block-sections=list=$@.parts/list

$(SEEDS)/go_table: tests/programs/grow.go
	@mkdir -p $@
	go build -ldflags='-s -w' -o $@/grow $<

$(SEEDS)/ctxprof: tests/data/ctxprof.yaml
	@mkdir -p $@
	llvm-ctxprof-util-22 fromYAML --input $< --output $@/forest

$(SEEDS)/memprof: tests/data/memprof.yaml $(wildcard tests/data/*.memprof)
	@mkdir -p $@
	cp $(filter %.memprof,$^) $@
	for n in 2 3 4; do llvm-profdata-22 merge --memprof-version=$$n $< -o $@/$$n || exit; done

$(SEEDS)/s3_xml: $(wildcard tests/data/s3-*.xml)
	@mkdir -p $@
	cp $^ $@

$(SEEDS)/wasm: tests/programs/wasm/calls.wat tests/e2e/wasm_modules.py
	@mkdir -p $@
	wat2wasm --debug-names $< -o $@/calls
	$(PYTHON) $(lastword $^) $@

$(SEEDS)/ir_map: tests/programs/contexts/serve.c $(SEEDS)/ctxprof
	@mkdir -p $@
	clang-22 -O2 -g -flto=thin -mllvm -use-ctx-profile=$(SEEDS)/ctxprof/forest -S -emit-llvm $< -o $@/serve

$(SEEDS)/profile: $(wildcard tests/data/*.bpfprof)
	@mkdir -p $@
	for file in $^; do zstd -qdc $$file >$@/$$(basename $$file); done

seeded: $(FUZZ_TESTS) $(FUZZ_NAMES:%=$(SEEDS)/%)
	set -e; for name in $(FUZZ_NAMES); do $(BUILD)/tests/fuzz/$${name}_fuzz 400 $(SEEDS)/$$name/*; done

fuzzers:
	$(MAKE) BUILD=$(FUZZED) CC=clang-22 FUZZ_MAIN=-fsanitize=fuzzer \
		CFLAGS='$(SANITIZER_FLAGS) -fsanitize=fuzzer-no-link -Wno-error' \
		$(FUZZ_NAMES:%=$(FUZZED)/tests/fuzz/%_fuzz)

fuzz: $(FUZZ_NAMES:%=fuzz-%)

fuzz-%: fuzzers $(SEEDS)/%
	@mkdir -p $(FUZZED)/corpus/$*
	$(FUZZED)/tests/fuzz/$*_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=10 -close_fd_mask=2 \
		-artifact_prefix=$(FUZZED)/$*- $(FUZZED)/corpus/$* $(SEEDS)/$*
