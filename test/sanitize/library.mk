# The extension under AddressSanitizer and UBSan, for `make test-sanitized`. Part of the Makefile.

SANITIZED = build/sanitized
SANITIZERS = -O1 -g1 -fsanitize=address,undefined -fno-omit-frame-pointer
SANITIZED_OBJS = $(addprefix $(SANITIZED)/,$(OBJS) test/sanitize/allocations.o)
WRAPPED = $(shell sed -n 's/^WRAP.\(\w*\),.*/-Wl,--wrap=\1/p' test/sanitize/allocations.c)

$(SANITIZED)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -fPIC $(SANITIZERS) $(CPPFLAGS) -c -o $@ $<

$(SANITIZED)/$(MODULE_big).so: $(SANITIZED_OBJS)
	$(CC) $(SANITIZERS) -shared -o $@ $^ $(WRAPPED) $(LDFLAGS) $(SHLIB_LINK)

-include $(SANITIZED_OBJS:.o=.d)

# An empty library that starts the sanitizer before all others. If one of the server's starts it,
# by a malloc() inside bindtextdomain(), a lock of the C library breaks and the server hangs.
$(SANITIZED)/early_start.so:
	@mkdir -p $(@D)
	$(CC) -fsanitize=address -shared -fPIC -Wl,-z,initfirst -o $@ -x c /dev/null
