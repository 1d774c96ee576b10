/*
 * codec_lzo.h
 *		The LZO1X decoder, and the form that it shares with codec.c's other decompressors.
 */
#ifndef ICE_CODEC_LZO_H
#define ICE_CODEC_LZO_H

#include "base/bytes.h"

typedef enum CodecResult
{
	CODEC_DONE,
	CODEC_DAMAGED,
	CODEC_NO_ROOM
} CodecResult;

typedef struct CodecOutput
{
	uint8 *data;
	size_t capacity;
	size_t length; /* arrives as 0 */
} CodecOutput;

extern CodecResult lzo_decompress(Bytes bytes, CodecOutput *output);

#endif
