# Installing and packaging, as docs/install.md describes them.

PREFIX ?= /usr/local
MAINTAINER ?= bpfprof <root@localhost>

EXAMPLE := scripts/systemd/bpfprof.conf
COMMANDS = $(shell sed -n 's/^COMMAND(\(.*\))/\1/p' user/cli/commands.def)
DEB = $(OUTPUT)/bpfprof_$(VERSION)_$(DEBIAN_ARCH).deb

# The daemon reads this one path, whatever the prefix.
INSTALLED_CONFIG = $(DESTDIR)/etc/bpfprof/bpfprof.conf
INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/bpfprof
INSTALLED_UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/bpfprof.service
SHARE = $(DESTDIR)$(PREFIX)/share
BASH_COMPLETIONS = $(SHARE)/bash-completion/completions/bpfprof
FISH_COMPLETIONS = $(SHARE)/fish/vendor_completions.d/bpfprof.fish
ZSH_FOLDER ?= $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
ZSH_COMPLETIONS = $(SHARE)/zsh/$(ZSH_FOLDER)/_bpfprof
INSTALL_DATA := install -D -m 644

.PHONY: install uninstall deb

# What depends on the prefix is made in a temporary folder, so `sudo make install` leaves
# nothing of root's in the build folder.
install: all $(NATIVE_PROGRAM)
	set -e; made=$$(mktemp -d); trap 'rm -r "$$made"' EXIT; \
	$(PYTHON) -B scripts/packaging/man_pages.py $(NATIVE_PROGRAM) $(EXAMPLE) \
		"$(PREFIX)/share/doc/bpfprof" "$$made"; \
	$(PYTHON) -B scripts/packaging/completions.py $(NATIVE_PROGRAM) "$$made"; \
	sed 's|/usr/bin/bpfprof|$(PREFIX)/bin/bpfprof|; s|/usr/share/doc/|$(PREFIX)/share/doc/|' \
		scripts/systemd/bpfprof.service >"$$made/unit"; \
	$(INSTALL_DATA) "$$made/unit" "$(INSTALLED_UNIT)"; \
	$(INSTALL_DATA) -t "$(SHARE)/man/man1" "$$made"/man1/*; \
	$(INSTALL_DATA) -t "$(SHARE)/man/man5" "$$made"/man5/*; \
	$(INSTALL_DATA) "$$made/completions.bash" "$(BASH_COMPLETIONS)"; \
	$(INSTALL_DATA) "$$made/completions.fish" "$(FISH_COMPLETIONS)"; \
	$(INSTALL_DATA) "$$made/completions.zsh" "$(ZSH_COMPLETIONS)"
	install -D $(BUILD)/bpfprof "$(INSTALLED_PROGRAM)"
	$(INSTALL_DATA) -t "$(SHARE)/doc/bpfprof" README.md CHANGELOG.md LICENSE $(EXAMPLE)
	$(INSTALL_DATA) -t "$(SHARE)/doc/bpfprof/docs" $(wildcard docs/*.*)
	test -e "$(INSTALLED_CONFIG)" || $(INSTALL_DATA) $(EXAMPLE) "$(INSTALLED_CONFIG)"

# A configuration that was edited stays, and so does the store.
uninstall:
	if cmp -s $(EXAMPLE) "$(INSTALLED_CONFIG)"; then \
		rm "$(INSTALLED_CONFIG)"; rmdir --ignore-fail-on-non-empty "$(DESTDIR)/etc/bpfprof"; \
	fi
	$(RM) "$(INSTALLED_PROGRAM)" "$(INSTALLED_UNIT)" "$(BASH_COMPLETIONS)" \
		"$(FISH_COMPLETIONS)" "$(ZSH_COMPLETIONS)" "$(SHARE)/man/man5/bpfprof.conf.5"
	$(RM) $(foreach page,bpfprof $(COMMANDS:%=bpfprof-%),"$(SHARE)/man/man1/$(page).1")
	$(RM) -r "$(SHARE)/doc/bpfprof"

deb: all $(NATIVE_PROGRAM)
	$(RM) -r $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/root PREFIX=/usr
	scripts/packaging/deb/pack $(BUILD)/deb $(VERSION) '$(MAINTAINER)' $(DEB) $(DEBIAN_ARCH) $(SYSROOT)
