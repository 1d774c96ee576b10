# Builds base/, format/ and table/ without a server, and links each program in tools/ to them.
#
#   make -C test/unit [SANITIZE=1] [TOOL]      into build/unit/, or build/unit-sanitized/

PG_CONFIG ?= pg_config
ROOT := $(abspath ../..)
BUILD := $(ROOT)/build/unit$(if $(SANITIZE),-sanitized)

SANITIZERS = -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
CFLAGS = -g1 -Wall -Wmissing-prototypes -Wdeclaration-after-statement -fno-strict-aliasing -fwrapv \
	$(if $(SANITIZE),$(SANITIZERS),-O2) $(if $(WERROR),-Werror)
CPPFLAGS := -D_GNU_SOURCE -I$(ROOT)/src -I$(ROOT)/test/unit -MMD -MP \
	-isystem $(shell $(PG_CONFIG) --includedir-server)
LDLIBS := -L$(shell $(PG_CONFIG) --pkglibdir) -L$(shell $(PG_CONFIG) --libdir) -lpgcommon -lpgport \
	-ljson-c -lavro -lzstd -lsnappy -llz4 -ldeflate -lz -lbrotlidec -lbz2 -llzma -lm

objects = $(patsubst %.c,$(BUILD)/%.o,$(sort $(shell cd $(ROOT) && find $(1) -name '*.c')))
LAYERS := $(call objects,src/base src/format src/table)
SHIM := $(call objects,test/unit/shim)
TOOLS := $(basename $(notdir $(wildcard tools/*.c)))

.PHONY: all $(TOOLS)
all: $(TOOLS)
$(TOOLS): %: $(BUILD)/%

$(addprefix $(BUILD)/,$(TOOLS)): $(BUILD)/%: $(BUILD)/test/unit/tools/%.o $(SHIM) $(BUILD)/layers.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/layers.a: $(LAYERS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/%.o: $(ROOT)/%.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -c -o $@ $<

-include $(patsubst %.o,%.d,$(LAYERS) $(SHIM) $(call objects,test/unit/tools))
