/*
 * codec_lzo.c
 *		A checked LZO1X decoder.  It is our own because liblzo2 is under the GPL.
 *
 * A stream is a series of instructions.  Each copies some earlier output and then up to three
 * literal bytes, or copies a longer run of literals.  What an opcode below 16 means depends on how
 * many literals came just before it.
 */
#include "postgres.h"

#include "format/codec_internal.h"

#define LZO_LONG_LITERALS 4
#define LZO_END_DISTANCE 16384

typedef struct LzoInput
{
	const uint8 *next;
	const uint8 *end;
	bool overrun;
} LzoInput;

typedef struct LzoInstruction
{
	size_t distance;
	size_t length;
	size_t literals;
	bool is_end;
} LzoInstruction;

static size_t
lzo_byte(LzoInput *input)
{
	if (input->next < input->end)
		return *input->next++;
	input->overrun = true;
	return 1;
}

/* A length in the opcode's bits under `mask`; if they are zero, it goes on in further bytes. */
static size_t
lzo_length(LzoInput *input, size_t opcode, size_t mask)
{
	size_t length = mask;
	size_t byte;

	if ((opcode & mask) != 0)
		return opcode & mask;
	while ((byte = lzo_byte(input)) == 0)
		length += 255;
	return length + byte;
}

static LzoInstruction
lzo_read_instruction(LzoInput *input, size_t literals_before)
{
	size_t opcode = lzo_byte(input);
	LzoInstruction step = {.literals = opcode & 3};

	if (opcode >= 64)
	{
		step.length = (opcode >> 5) + 1;
		step.distance = (lzo_byte(input) << 3) + ((opcode >> 2) & 7) + 1;
	}
	else if (opcode >= 16)
	{
		size_t word;

		step.length = lzo_length(input, opcode, opcode >= 32 ? 31 : 7) + 2;
		word = lzo_byte(input);
		word |= lzo_byte(input) << 8;
		step.literals = word & 3;
		step.distance = (word >> 2) + (opcode >= 32 ? 1 : LZO_END_DISTANCE + ((opcode & 8) << 11));
		step.is_end = opcode < 32 && step.distance == LZO_END_DISTANCE;
	}
	else if (literals_before == 0)
		step.literals = lzo_length(input, opcode, 15) + 3;
	else
	{
		bool is_far = literals_before >= LZO_LONG_LITERALS;

		step.length = is_far ? 3 : 2;
		step.distance = (lzo_byte(input) << 2) + (opcode >> 2) + (is_far ? 2049 : 1);
	}
	return step;
}

static CodecResult
lzo_execute(const LzoInstruction *step, LzoInput *input, CodecOutput *output)
{
	Bytes rest = bytes_make(input->next, input->end - input->next);
	CodecResult result =
		step->length > 0 ? lz_repeat(output, step->distance, step->length) : CODEC_DONE;

	if (result == CODEC_DONE)
		result = lz_literals(output, &rest, step->literals);
	input->next = rest.data;
	return result;
}

CodecResult
lzo_in_steps(Bytes bytes, CodecOutput *output)
{
	const size_t first_literals_bias = 17;
	LzoInput input;
	LzoInstruction step = {0};

	if (bytes.length == 0)
		return CODEC_DAMAGED;
	input = (LzoInput){bytes.data, bytes.data + bytes.length, false};
	if (bytes.data[0] > first_literals_bias)
		step.literals = lzo_byte(&input) - first_literals_bias;

	while (!step.is_end)
	{
		CodecResult result = lzo_execute(&step, &input, output);

		if (result != CODEC_DONE)
			return result;
		step = lzo_read_instruction(&input, step.literals);
		if (input.overrun)
			return CODEC_DAMAGED;
	}
	return input.next == input.end ? CODEC_DONE : CODEC_DAMAGED;
}
