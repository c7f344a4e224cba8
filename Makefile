# `make` builds build/bpfprof. CONTRIBUTING.md describes the other targets.

-include local.mk

VERSION := 0.1.0
BUILD ?= build
BPF_CC ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PYTHON ?= /usr/bin/python3
PKG_CONFIG ?= pkg-config

include scripts/cross/machine.mk

LIBRARIES := glib-2.0 libbpf libelf libdw libdebuginfod zlib liblzma libzstd libprotobuf-c jansson libcurl \
	libmicrohttpd
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wpointer-arith -Wnull-dereference $(CROSS_WARNINGS)

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
PREPROCESS := -std=gnu11 $(MACHINE_FLAGS) -D_GNU_SOURCE -DBPFPROF_VERSION='"$(VERSION)"' \
	-I. -Iuser -Iinclude -isystem $(BUILD)/gen \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES)))
LDLIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -lZydis -liberty -lm -pthread
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra -Werror -D__TARGET_ARCH_$(MACHINE) \
	-fdebug-compilation-dir=. -I. -Iinclude -Ivmlinux -Ibpf/$(MACHINE)

# Every machine's decoder is compiled in, but only this machine's host/ folder.
SOURCES := $(wildcard user/*/*.c user/*/*/*.c user/machine/$(MACHINE)/host/*.c)
SCHEMAS := $(wildcard include/*.proto)
BPF_NAMES := $(patsubst bpf/%.bpf.c,%,$(sort $(wildcard bpf/*.bpf.c)))
SKELETONS := $(BPF_NAMES:%=$(BUILD)/gen/%.skel.h) $(BUILD)/gen/bpf_objects.def
TEST_SKELETONS := $(patsubst tests/bpf/%.bpf.c,$(BUILD)/gen/%.skel.h,$(wildcard tests/bpf/*.bpf.c))
SCHEMA_SOURCES := $(SCHEMAS:include/%.proto=$(BUILD)/gen/%.pb-c.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(SCHEMA_SOURCES:.c=.o)
ARCHIVE := $(BUILD)/libbpfprof.a

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/bpfprof

$(BUILD)/bpfprof: $(BUILD)/user/main.o $(ARCHIVE)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(ARCHIVE): $(OBJECTS)
	@$(RM) $@
	@$(AR) qcsT $@ $^

# -MD, not -MMD: the generated headers count as system headers, to keep their warnings out.
$(BUILD)/%.o: %.c | $(SKELETONS) $(SCHEMA_SOURCES)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(PREPROCESS) $(WARNINGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c Makefile | $(SCHEMA_SOURCES)
	$(CC) -I$(BUILD)/gen -fmacro-prefix-map=$(BUILD)/= $(CFLAGS) -c $< -o $@

$(BUILD)/gen/%.pb-c.c: include/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=include --c_out=$(@D) $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c Makefile
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_FLAGS) -MMD -MP -c $< -o $@

# Linking through bpftool drops the DWARF and keeps the BTF.
$(BUILD)/gen/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $(*F)_bpf > $@

# The list from which `bpfprof doctor` loads every program. It depends on the folder, to notice a
# deleted file.
$(BUILD)/gen/bpf_objects.def: $(filter %.skel.h,$(SKELETONS)) bpf/.
	@printf 'BPF_OBJECT(%s, "$(BUILD)/bpf/%s.bpf.linked.o")\n' \
		$(foreach name,$(BPF_NAMES),$(name) $(name)) > $@

# This file embeds the BPF objects, and ccache would not notice that they changed.
$(BUILD)/user/collect/kernel/programs.o: private export CCACHE_DISABLE := 1

clean:
	$(RM) -r $(BUILD)

include $(wildcard scripts/make/*.mk)
-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d $(BUILD)/*/*/*/*/*.d)
