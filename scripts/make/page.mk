# The HTML report's script: bundled with the graph layout library, and checked.

PAGE := user/report/html/page
NODE_MODULES ?= /usr/share/nodejs
PAGE_FILES = $(filter $(PAGE)/%,$(FILES))

$(BUILD)/gen/script.js: $(wildcard $(PAGE)/*.js)
	@mkdir -p $(@D)
	NODE_PATH=$(NODE_MODULES) esbuild --bundle --minify --log-level=warning $(PAGE)/main.js --outfile=$@

# The compiler sees neither these files nor their changes, and so ccache would not.
$(BUILD)/user/report/html/html.o: $(PAGE)/body.html $(PAGE)/style.css $(BUILD)/gen/script.js
$(BUILD)/user/report/html/html.o: private PREPROCESS += -Wa,-I$(PAGE),-I$(BUILD)/gen
$(BUILD)/user/report/html/html.o: private export CCACHE_DISABLE := 1

.PHONY: lint-page
lint: lint-page

lint-page:
	$(if $(PAGE_FILES),NODE_PATH=$(NODE_MODULES) eslint --format unix $(PAGE))
	$(if $(PAGE_FILES),tsc --project $(PAGE))
