# The script and the style of the HTML pages: each bundled into one file, and checked.

PAGE := user/report/html/page
NODE_MODULES ?= /usr/share/nodejs
PAGE_FILES = $(filter $(PAGE)/%,$(FILES))

BUNDLE = NODE_PATH=$(NODE_MODULES) esbuild --bundle --minify --log-level=warning --outfile=$@

$(BUILD)/gen/page.js: $(wildcard $(PAGE)/*.js $(PAGE)/*/*.js)
	$(BUNDLE) $(PAGE)/main.js

$(BUILD)/gen/page.css: $(wildcard $(PAGE)/style/*.css)
	$(BUNDLE) $(PAGE)/style/main.css

# The assembler embeds these files, so ccache would not notice that they changed.
$(BUILD)/user/report/html/html.o: $(PAGE)/body.html $(BUILD)/gen/page.css $(BUILD)/gen/page.js
$(BUILD)/user/report/html/html.o: private PREPROCESS += -Wa,-I$(PAGE),-I$(BUILD)/gen
$(BUILD)/user/report/html/html.o: private export CCACHE_DISABLE := 1

.PHONY: lint-page
lint: lint-page

lint-page:
	$(if $(PAGE_FILES),NODE_PATH=$(NODE_MODULES) eslint --format unix $(PAGE))
	$(if $(PAGE_FILES),tsc --project $(PAGE))
