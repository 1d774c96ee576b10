/*
 * partial_state.c
 *		A group's state in the form that PostgreSQL's own aggregates combine and finish.
 *
 * So the division of a mean, its scale and the handling of NaN are PostgreSQL's.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "exec/aggregate/accumulator.h"
#include "exec/datum.h"

#if PG_VERSION_NUM >= 190000
#error "check serialize_sum() against numeric_avg_deserialize() and int8_avg_deserialize()"
#endif

/* The signs of numeric_send()'s special values. */
#define SIGN_NAN 0xC000
#define SIGN_INFINITY 0xD000
#define SIGN_MINUS_INFINITY 0xF000

static Datum
exact_sum(const Accumulator *accumulator, const GroupTotal *state)
{
	int scale = accumulator->number != NULL ? accumulator->number->scale : 0;
	Datum sum = numeric_datum_from_unscaled(state->integer, scale);

	return state->rest.isnull ? sum : DirectFunctionCall2(numeric_add, state->rest.value, sum);
}

/*
 * What int8_avg_serialize() writes or, with the counts of special values, numeric_avg_serialize().
 */
static Datum
serialize_sum(int64 count, Datum sum, bool with_specials)
{
	const bytea *sent = DatumGetByteaP(DirectFunctionCall1(numeric_send, sum));
	StringInfoData in = {(char *) VARDATA(sent), (int) (VARSIZE(sent) - VARHDRSZ)};
	uint32 digit_count = pq_getmsgint(&in, sizeof(int16));
	int16 weight = (int16) pq_getmsgint(&in, sizeof(int16));
	uint32 sign = pq_getmsgint(&in, sizeof(int16));
	uint32 scale = pq_getmsgint(&in, sizeof(int16));
	bool is_special = sign >= SIGN_NAN;
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendint64(&out, is_special ? 0 : count);
	pq_sendint32(&out, digit_count);
	pq_sendint32(&out, weight);
	pq_sendint32(&out, is_special ? 0 : sign);
	pq_sendint32(&out, is_special ? 0 : scale);
	pq_sendbytes(&out, in.data + in.cursor, in.len - in.cursor);
	if (with_specials)
	{
		pq_sendint32(&out, is_special ? 0 : scale);
		pq_sendint64(&out, is_special ? 0 : count);
		pq_sendint64(&out, sign == SIGN_NAN);
		pq_sendint64(&out, sign == SIGN_INFINITY);
		pq_sendint64(&out, sign == SIGN_MINUS_INFINITY);
	}
	return PointerGetDatum(pq_endtypsend(&out));
}

static Datum
array_of(Datum *elements, int count, Oid type)
{
	return PointerGetDatum(
		construct_array(elements, count, type, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

static NullableDatum
exact_sum_state(const Accumulator *accumulator, const Aggref *aggregate, const GroupTotal *state)
{
	Datum pair[] = {Int64GetDatum(state->count), Int64GetDatum((int64) state->integer)};

	if (aggregate->aggfnoid == F_AVG_INT4)
		return (NullableDatum){array_of(pair, lengthof(pair), INT8OID), false};
	if (state->count == 0 || aggregate->aggfnoid == F_SUM_INT4)
		return (NullableDatum){pair[1], state->count == 0};
	return (NullableDatum){
		serialize_sum(state->count, exact_sum(accumulator, state), accumulator->type == NUMERICOID),
		false};
}

static Datum
real_datum(const Accumulator *accumulator, double value)
{
	return accumulator->type == FLOAT4OID ? Float4GetDatum((float) value) : Float8GetDatum(value);
}

static Datum
extreme_number(const Accumulator *accumulator, const AggregateInput *input, const GroupTotal *state)
{
	const NumberNode *number = accumulator->number;
	Vector *one;

	if (number->is_real)
		return real_datum(accumulator, state->real);
	switch (accumulator->type)
	{
		case INT4OID:
			return Int32GetDatum((int32) state->integer);
		case INT8OID:
			return Int64GetDatum((int64) state->integer);
		case NUMERICOID:
			return numeric_datum_from_unscaled(state->integer, number->scale);
		default:
			/* A date or a time, in its field's unit. */
			one = vector_create(input->columns->columns[number->column].field->type, 1);
			vector_set_slot(one, 0, &ICE_INTEGER(state->integer));
			return input->makers[number->column]->make(input->makers[number->column], one, 0);
	}
}

static NullableDatum
extreme_state(Accumulator *accumulator, const AggregateInput *input, const GroupTotal *state)
{
	Datum value;

	if (state->count == 0)
		return state->rest;
	value = extreme_number(accumulator, input, state);
	if (!state->rest.isnull)
		value = FunctionCall2(&accumulator->choose, state->rest.value, value);
	return (NullableDatum){value, false};
}

NullableDatum
partial_state(Accumulator *accumulator, const AggregateInput *input, const Aggref *aggregate,
			  uint32 group)
{
	const GroupTotal *state = &accumulator->states[group];
	Datum moments[3];

	switch (accumulator->kind)
	{
		case ACCUMULATE_EXACT_SUM:
			return exact_sum_state(accumulator, aggregate, state);
		case ACCUMULATE_REAL_SUM:
			return (NullableDatum){real_datum(accumulator, state->real), state->count == 0};
		case ACCUMULATE_REAL_MEAN:
			moments[0] = Float8GetDatum((double) state->count);
			moments[1] = Float8GetDatum(state->real);
			/* PostgreSQL takes an infinite sum with finite squares for an overflow. */
			moments[2] = Float8GetDatum(isfinite(state->real) ? state->squares : get_float8_nan());
			return (NullableDatum){array_of(moments, lengthof(moments), FLOAT8OID), false};
		case ACCUMULATE_MIN:
		case ACCUMULATE_MAX:
			return extreme_state(accumulator, input, state);
		default:
			return (NullableDatum){Int64GetDatum(state->count), false};
	}
}
