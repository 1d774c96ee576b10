EXTENSION = iceberg_fdw
EXTVERSION = 0.1.0

MODULE_big = iceberg_fdw
SOURCES = $(sort $(shell find src -name '*.c'))
OBJS = $(SOURCES:.c=.o)
DATA_built = sql/$(EXTENSION)--$(EXTVERSION).sql

REGRESS = $(sort $(basename $(notdir $(wildcard expected/*.out))))

# Only the entry points are exported, so that no name of ours meets one of the server's.
PG_CPPFLAGS = -Isrc '-DPGDLLEXPORT=__attribute__((visibility("default")))'
PG_CFLAGS = -fvisibility=hidden -Wextra -Wno-unused-parameter -Wno-sign-compare \
	-Wno-missing-field-initializers -MMD -MP $(if $(WERROR),-Werror)

# json-c comes before avro-c: avro-c's own JSON library exports the same names.
SHLIB_LINK = -ljson-c -lavro -lcurl -lcrypto -lexpat \
	-lzstd -lsnappy -llz4 -ldeflate -lz -lbrotlidec -lbz2 -llzma -lm

EXTRA_CLEAN = $(OBJS:.o=.d)

# No LLVM bitcode: nothing here is worth inlining into a JIT-compiled expression.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
-include $(PGXS)
-include $(OBJS:.o=.d)

$(DATA_built): $(sort $(wildcard sql/install/*.sql))
	cat $^ >$@
