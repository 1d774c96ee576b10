/*
 * packed.h
 *		Variable-length numbers and strings inside blobs.  Private to table/.
 *
 * Only what we packed ourselves is unpacked, so nothing is checked.
 */
#ifndef ICE_PACKED_H
#define ICE_PACKED_H

#include "lib/stringinfo.h"

#include "base/bytes.h"

static inline void
pack_number(StringInfo out, uint64 number)
{
	for (; number >= 0x80; number >>= 7)
		appendStringInfoCharMacro(out, (char) (number | 0x80));
	appendStringInfoCharMacro(out, (char) number);
}

static inline void
pack_bytes(StringInfo out, Bytes bytes)
{
	pack_number(out, bytes.length);
	if (bytes.length > 0)
		appendBinaryStringInfo(out, (const char *) bytes.data, (int) bytes.length);
}

static inline uint64
unpack_number(const uint8 **next)
{
	uint64 number = 0;
	int shift = 0;

	for (; **next >= 0x80; shift += 7)
		number |= (uint64) (*(*next)++ & 0x7F) << shift;
	return number | (uint64) * (*next)++ << shift;
}

static inline Bytes
unpack_bytes(const uint8 **next)
{
	size_t length = unpack_number(next);

	*next += length;
	return bytes_make(*next - length, length);
}

#endif
