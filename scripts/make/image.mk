# The OCI image, which holds the archives of `make dist` and nothing else.

IMAGE = $(OUTPUT)/bpfprof-$(VERSION)-image.tar
ARM64_DIST = $(OUTPUT)/bpfprof-$(VERSION)-aarch64.tar.gz
# One for each architecture of the image's index. An Arm machine cannot build for x86-64.
IMAGE_ARCHIVES ?= $(DIST) $(filter-out $(DIST),$(ARM64_DIST))

.PHONY: image always

image: $(IMAGE)

$(IMAGE): scripts/packaging/image.py $(IMAGE_ARCHIVES)
	$(PYTHON) -B $< $(VERSION) $@ $(IMAGE_ARCHIVES)

ifneq ($(ARCH),aarch64)
$(ARM64_DIST): $(NATIVE_PROGRAM) always
	$(MAKE) ARCH=aarch64 dist
endif
