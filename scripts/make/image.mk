# The OCI image, which holds the archive of `make dist` and nothing else.

IMAGE = $(BUILD)/bpfprof-$(VERSION)-image.tar
# One for each architecture of the image's index.
IMAGE_ARCHIVES ?= $(DIST)

.PHONY: image

image: $(IMAGE)

$(IMAGE): scripts/packaging/image.py $(IMAGE_ARCHIVES)
	$(PYTHON) -B $< $(VERSION) $@ $(IMAGE_ARCHIVES)
