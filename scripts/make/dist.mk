# The archive that runs on any Linux: the ordinary objects, linked statically.
# docs/install.md says what it holds, and why it is linked so.

STATIC := $(BUILD)/static
DIST_NAME = bpfprof-$(VERSION)-$(ARCH)
DIST = $(OUTPUT)/$(DIST_NAME).tar.gz

STATIC_LIBRARIES = $(shell awk '/^[^\#-]/ { print "-l" $$1 }' scripts/dist/contents.txt)
STATIC_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard scripts/dist/*.c))
# libcurl and GnuTLS refer to these, for features that scripts/dist/curl.c keeps out of reach.
LEFT_OUT := libssh2_|ldap_|ber_|RTMP_|gss_|GSS_|psl_|p11_kit_
FOREIGN_FLAGS = $(CFLAGS) -DNDEBUG -ffile-prefix-map=$$source=.

.PHONY: dist

dist: $(DIST)

$(DIST): $(STATIC)/bpfprof $(BUILD)/bpfprof $(NATIVE_PROGRAM) README.md CHANGELOG.md LICENSE \
		$(wildcard docs/*.* scripts/dist/* scripts/systemd/* scripts/packaging/*.py)
	set -e; root=$$(mktemp -d); trap 'rm -r "$$root"' EXIT; \
	$(MAKE) install DESTDIR="$$root" PREFIX=/usr/local; \
	install $< "$$root/usr/local/bin"; \
	mv "$$root/usr/local" "$$root/$(DIST_NAME)"; \
	scripts/dist/pack "$$root/$(DIST_NAME)" $@ $(SYSROOT)

# The linker warns of each use of a name service, which scripts/dist/glibc.c has made safe.
$(STATIC)/bpfprof: $(BUILD)/user/main.o $(STATIC_OBJECTS) $(ARCHIVE) $(STATIC)/left_out.ld \
		$(STATIC)/libZydis.a $(STATIC)/libdebuginfod.a scripts/dist/contents.txt
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -s -Wl,-z,now,-Map=$@.map \
		-Wl,--wrap=curl_easy_init,--wrap=__libc_dlopen_mode $(filter-out %.txt,$^) \
		$(filter-out -lZydis -ldebuginfod,$(STATIC_LIBRARIES)) -o $@ 2>$@.log || \
		{ cat $@.log >&2; false; }

$(STATIC)/left_out.ld: scripts/make/dist.mk
	@mkdir -p $(@D)
	nm -u $(foreach name,curl-gnutls gnutls,$$($(CC) -print-file-name=lib$(name).a)) 2>/dev/null | \
		awk '$$2 ~ /^($(LEFT_OUT))/ && !seen[$$2]++ { print $$2, "=", \
			$$2 ~ /^libssh2_(init|exit)$$/ ? "nothing_to_set_up;" : "left_out;" }' >$@

# Debian has no static form of these two, which are small.
$(STATIC)/libZydis.a:
	@mkdir -p $(STATIC)/zydis
	source=$$(scripts/dist/source libzydis-dev) && cd $(STATIC)/zydis && \
		$(CC) $(FOREIGN_FLAGS) -I"$$source/include" -I"$$source/src" -c "$$source"/src/*.c
	$(AR) rcs $@ $$(LC_ALL=C ls $(STATIC)/zydis/*.o)

$(STATIC)/libdebuginfod.a:
	@mkdir -p $(STATIC)/debuginfod
	printf '#define %s\n' 'VERSION "$(shell $(PKG_CONFIG) --modversion libdebuginfod)"' \
		'PACKAGE_NAME "elfutils"' 'PACKAGE_VERSION VERSION' _GNU_SOURCE HAVE_ERROR_H \
		$(foreach name,MEMPCPY POWEROF2 REALLOCARRAY,'HAVE_DECL_$(name) 1') \
		>$(STATIC)/debuginfod/config.h
	source=$$(scripts/dist/source libdebuginfod-dev) && cd $(STATIC)/debuginfod && \
		$(CC) $(FOREIGN_FLAGS) -w -I. -I"$$source/lib" -I"$(SYSROOT)/usr/include/elfutils" \
		-c "$$source/debuginfod/debuginfod-client.c"
	$(AR) rcs $@ $(STATIC)/debuginfod/*.o
