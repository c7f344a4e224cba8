# Chooses the machine to build for. `make ARCH=aarch64` on x86-64 builds in BUILD/aarch64.

NATIVE_ARCH := $(shell uname -m)
ARCH := $(NATIVE_ARCH)
# Archives, images and packages go here, whichever machine they are for.
OUTPUT := $(BUILD)
# Man pages and completions are made from the help of a bpfprof that can run here.
NATIVE_PROGRAM := $(OUTPUT)/bpfprof

# MACHINE names the machine's folders in bpf/ and user/machine/.
ifeq ($(ARCH),x86_64)
MACHINE := x86
DEBIAN_ARCH := amd64
else ifeq ($(ARCH),aarch64)
MACHINE := arm64
DEBIAN_ARCH := arm64
# With these, arithmetic gives the same results as on x86-64, and so do reports and exports.
MACHINE_FLAGS := -fsigned-char -ffp-contract=off
else
$(error cannot build for $(ARCH); ARCH must be x86_64 or aarch64)
endif

ifneq ($(ARCH),$(NATIVE_ARCH))
ifneq ($(ARCH),aarch64)
$(error cannot build for $(ARCH) on $(NATIVE_ARCH); build on an $(ARCH) machine)
endif
SYSROOT := $(or $(shell scripts/cross/sysroot),$(error Debian's arm64 libraries are missing))
CROSS_CC ?= clang
override BUILD := $(OUTPUT)/$(ARCH)
override CC := $(CROSS_CC) --target=aarch64-linux-gnu --sysroot=$(SYSROOT)
override LDFLAGS += -fuse-ld=lld
# Before version 15, clang takes a variable that only has a cleanup function for an unused one.
CROSS_WARNINGS := -Wno-unused-variable
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_PATH= \
	PKG_CONFIG_SYSTEM_INCLUDE_PATH=$(SYSROOT)/usr/include:$(SYSROOT)/usr/include/aarch64-linux-gnu \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(SYSROOT)/usr/share/pkgconfig \
	$(PKG_CONFIG)

.DEFAULT_GOAL := all
.PHONY: always
$(NATIVE_PROGRAM): always
	$(MAKE) ARCH=$(NATIVE_ARCH) BUILD=$(OUTPUT) all
endif
