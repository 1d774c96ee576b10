EXTENSION = iceberg_fdw
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

MODULE_big = iceberg_fdw
SOURCES = $(sort $(shell find src -name '*.c'))
OBJS = $(SOURCES:.c=.o)
DATA_built = sql/$(EXTENSION)--$(EXTVERSION).sql
DATA = $(wildcard sql/upgrade/*.sql)

REGRESS = $(sort $(basename $(notdir $(wildcard expected/*.out))))

# Only the entry points are exported, so that no name of ours meets one of the server's.
PG_CPPFLAGS = -Isrc '-DPGDLLEXPORT=__attribute__((visibility("default")))' \
	'-DICEBERG_FDW_VERSION="$(EXTVERSION)"'
PG_CFLAGS = -fvisibility=hidden -ftree-vectorize -Wextra -Wno-unused-parameter -Wno-sign-compare \
	-Wno-missing-field-initializers -MMD -MP $(if $(WERROR),-Werror)

# json-c comes before avro-c: avro-c's own JSON library exports the same names.
SHLIB_LINK = -ljson-c -lavro -lcurl -lcrypto -lexpat \
	-lzstd -lsnappy -llz4 -ldeflate -lz -lbrotlidec -lbrotlienc -lbz2 -llzma -lm

EXTRA_CLEAN = $(OBJS:.o=.d)

# No LLVM bitcode: nothing here is worth inlining into a JIT-compiled expression.
override with_llvm = no

.DEFAULT_GOAL = all
export PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
-include $(PGXS)
-include $(OBJS:.o=.d)
include test/sanitize/library.mk

# A PostgreSQL that was built elsewhere, as conda's is, may name a compiler that is not here,
# with a warning that only newer ones know.
ifeq ($(shell command -v $(firstword $(CC))),)
override CC = gcc
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif

src/functions/version.o: $(EXTENSION).control

$(DATA_built): $(sort $(wildcard sql/install/*.sql))
	cat $^ >$@

# Name a missing package before the compiler stumbles over it.
all install installcheck $(OBJS): | check-packages
check-packages:
	@CC='$(CC)' CPPFLAGS='$(filter -I%,$(CPPFLAGS))' scripts/packages check build

# These install what they need first, so they also work where the lines above found no PGXS.
demo:
	@scripts/packages install build python server
	@scripts/run python scripts/demo.py

demo-psql:
	@scripts/run python scripts/demo.py --psql

# Each file of tests stays in one process, which shares its servers and tables. There is one more
# process than there are cores, since tests often wait.
SIDE_BY_SIDE = --numprocesses=$$(($$(nproc) + 1)) --maxprocesses=4 --dist=loadfile \
	--no-loadscope-reorder

test-packages:
	@scripts/packages install build python server pooler java deb

test: test-packages
	scripts/run pytest $(SIDE_BY_SIDE) $(ARGS)

test-versions: test-packages
	scripts/run python scripts/versions.py --versions $(VERSIONS) -- $(SIDE_BY_SIDE) \
		$(or $(ARGS),test/integration)

test-sanitized: test-packages
	SANITIZE_SERVER=1 scripts/run pytest $(SIDE_BY_SIDE) $(or $(ARGS),test/integration)

test-install: test-packages
	@scripts/packages install bootstrap
	scripts/run pytest test/install $(ARGS)

deb:
	@scripts/packages install build deb
	@$(MAKE) --no-print-directory --jobs=$$(nproc) all
	scripts/deb $(EXTVERSION) build

# Of the last commit.
dist:
	@mkdir -p build
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ --output=build/$(EXTENSION)-$(EXTVERSION).zip HEAD

bench:
	@scripts/packages install build python server java
	scripts/run --pins bench python -m bench $(ARGS)

bench-links:
	@$(MAKE) --no-print-directory bench ARGS='links-500000 $(ARGS)'

fuzz:
	@scripts/packages install build python clang
	scripts/run python -m fuzz $(ARGS)

SOAK_SECONDS = 600

soak: test-packages
	SOAK_SECONDS=$(SOAK_SECONDS) scripts/run pytest test/integration/test_soak.py $(ARGS)

lint:
	@scripts/packages install build python
	@scripts/run python scripts/lint.py $(FILES)

format:
	@scripts/packages install python
	@scripts/run python scripts/lint.py --format $(FILES)

print-cppflags:
	@printf '%s\n' $(CPPFLAGS)

.PHONY: check-packages demo demo-psql test-packages test test-versions test-sanitized test-install deb dist bench bench-links fuzz soak lint format print-cppflags
