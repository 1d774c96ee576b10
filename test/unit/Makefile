# Builds base/, format/ and table/ without a server, and links programs to them: each in tools/,
# and fuzz_NAME for each test/fuzz/targets/NAME.c.
#
#   make -C test/unit [PROGRAM]             into build/unit/
#   make -C test/unit SANITIZE=1 [PROGRAM]  into build/unit-sanitized/
#   make -C test/unit FUZZ=1 fuzz_NAME      into build/unit-fuzz/, with libFuzzer
#
# With SANITIZE=1, fuzz_NAME just runs the files that it is given.

PG_CONFIG ?= pg_config
ROOT := ../..
BUILD := $(ROOT)/build/unit$(if $(FUZZ),-fuzz,$(if $(SANITIZE),-sanitized))

SANITIZERS = -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
CFLAGS = -g1 -Wall -Wmissing-prototypes -Wdeclaration-after-statement -fno-strict-aliasing -fwrapv \
	$(if $(SANITIZE)$(FUZZ),$(SANITIZERS),-O2) $(if $(WERROR),-Werror)
CPPFLAGS := -D_GNU_SOURCE -I$(ROOT)/src -I$(ROOT)/test -I$(ROOT)/test/unit -MMD -MP \
	-isystem $(shell $(PG_CONFIG) --includedir-server) '-DICEBERG_FDW_VERSION="0"'
LDLIBS := -L$(shell $(PG_CONFIG) --pkglibdir) -L$(shell $(PG_CONFIG) --libdir) -lpgcommon -lpgport \
	-Wl,--as-needed -ljson-c -lavro -lexpat -lcrypto \
	-lzstd -lsnappy -llz4 -ldeflate -lz -lbrotlidec -lbrotlienc -lbz2 -llzma -lm

objects = $(patsubst %.c,$(BUILD)/%.o,$(sort $(shell cd $(ROOT) && find $(1) -name '*.c')))
LAYERS := $(call objects,src/base src/format src/table)
SHIM := $(call objects,test/unit/shim)
TOOLS := $(basename $(notdir $(wildcard tools/*.c)))
TARGETS := $(addprefix fuzz_,$(basename $(notdir $(wildcard ../fuzz/targets/*.c))))
HARNESS := $(call objects,test/fuzz/harness) $(BUILD)/test/fuzz/$(if $(FUZZ),libfuzzer,replay).o

ifdef FUZZ
CC = clang
LDFLAGS += -fsanitize=fuzzer
# Only the product's own branches guide the fuzzer.
$(BUILD)/src/%.o: CFLAGS += -fsanitize=fuzzer-no-link
endif

.PHONY: all $(TOOLS) $(TARGETS)
all: $(TOOLS)
$(TOOLS) $(TARGETS): %: $(BUILD)/%

$(addprefix $(BUILD)/,$(TOOLS)): $(BUILD)/%: $(BUILD)/test/unit/tools/%.o $(SHIM) $(BUILD)/layers.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

# A target names the sources that it needs from other layers in comment lines " * Links: FILE...".
linked = $(patsubst %.c,$(BUILD)/%.o,$(shell sed -n 's/^ \* Links://p' ../fuzz/targets/$(1).c))

.SECONDEXPANSION:
$(addprefix $(BUILD)/,$(TARGETS)): $(BUILD)/fuzz_%: $(BUILD)/test/fuzz/targets/%.o \
		$$(call linked,$$*) $(HARNESS) $(SHIM) $(BUILD)/layers.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/layers.a: $(LAYERS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/%.o: $(ROOT)/%.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -c -o $@ $<

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
