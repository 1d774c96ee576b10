/*
 * datum_taker.c
 *		A conversion function for each pair of a declared type and an Iceberg one.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/int.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "exec/datum.h"
#include "exec/write/datum_taker.h"

static void __attribute__((noreturn))
refuse_datum(const DatumTaker *taker, int sqlstate, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(taker->type, &output, &is_varlena);
	refuse_value(taker->into, sqlstate, psprintf("\"%s\"", OidOutputFunctionCall(output, value)));
}

static void
from_bool(const DatumTaker *taker, Datum value)
{
	BUILDER_ADD(taker->into, bool, DatumGetBool(value));
}

static void
from_int4(const DatumTaker *taker, Datum value)
{
	BUILDER_ADD(taker->into, int32, DatumGetInt32(value));
}

static void
from_int8(const DatumTaker *taker, Datum value)
{
	BUILDER_ADD(taker->into, int64, DatumGetInt64(value));
}

/* An int4, int8 or float8 as an integer of another width, or as a decimal without a fraction. */
static void
from_other_integer(const DatumTaker *taker, Datum value)
{
	if (taker->type == FLOAT8OID)
	{
		double real = DatumGetFloat8(value);

		if (isnan(real) || !FLOAT8_FITS_IN_INT64(real) || real != rint(real))
			refuse_datum(taker, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, value);
		take_integer(taker->into, (int64) real);
	}
	else
		take_integer(taker->into,
					 taker->type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value));
}

static void
from_real(const DatumTaker *taker, Datum value)
{
	take_real(taker->into,
			  taker->type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value));
}

static void
from_numeric(const DatumTaker *taker, Datum value)
{
	take_numeric(taker->into, value);
}

static int32
unix_days(const DatumTaker *taker, Datum date)
{
	if (unlikely(DATE_NOT_FINITE(DatumGetDateADT(date))))
		refuse_datum(taker, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, date);
	return DatumGetDateADT(date) + EPOCH_DIFFERENCE_DAYS;
}

static void
from_date(const DatumTaker *taker, Datum value)
{
	BUILDER_ADD(taker->into, int32, unix_days(taker, value));
}

/* The field was a date before it was promoted. */
static void
from_date_to_timestamp(const DatumTaker *taker, Datum value)
{
	IceValue midnight = ICE_INTEGER(unix_days(taker, value));

	if (!ice_value_cast(&midnight, ICE_TYPE(ICE_DATE), taker->into->field->type))
		refuse_datum(taker, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, value);
	builder_add_value(taker->into, &midnight);
}

/* PostgreSQL has a time of 24:00, which no other engine reads. */
static void
from_time(const DatumTaker *taker, Datum value)
{
	if (DatumGetTimeADT(value) >= ICE_MICROS_PER_DAY)
		refuse_datum(taker, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, value);
	BUILDER_ADD(taker->into, int64, DatumGetTimeADT(value));
}

static void
from_timestamp(const DatumTaker *taker, Datum value)
{
	Timestamp timestamp = DatumGetTimestamp(value);
	int64 units = 0;

	if (TIMESTAMP_NOT_FINITE(timestamp) ||
		pg_add_s64_overflow(timestamp, EPOCH_DIFFERENCE_MICROS, &units) ||
		(ice_type_is_nanosecond(taker->into->vector.type) &&
		 pg_mul_s64_overflow(units, ICE_NANOS_PER_MICRO, &units)))
		refuse_datum(taker, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, value);
	BUILDER_ADD(taker->into, int64, units);
}

static void
from_uuid(const DatumTaker *taker, Datum value)
{
	builder_add_bytes(taker->into, bytes_make(DatumGetUUIDP(value)->data, UUID_LEN));
}

static void
from_bytea(const DatumTaker *taker, Datum value)
{
	take_binary(taker->into, bytes_of_datum(value));
}

static void
from_utf8(const DatumTaker *taker, Datum value)
{
	builder_add_bytes(taker->into, bytes_of_datum(value));
}

static void
from_text(const DatumTaker *taker, Datum value)
{
	take_text(taker->into, bytes_of_datum(value));
}

static void
from_json(const DatumTaker *taker, Datum value)
{
	take_json_text(taker->into, bytes_of_datum(value));
}

/* A string column that is declared as JSON holds documents. */
static void
from_jsonb(const DatumTaker *taker, Datum value)
{
	Jsonb *document = DatumGetJsonbP(value);

	if (taker->into->field->type.kind == ICE_STRING)
		take_text(taker->into,
				  bytes_of_string(JsonbToCString(NULL, &document->root, (int) VARSIZE(document))));
	else
		take_jsonb(taker->into, document);
}

static void
from_array(const DatumTaker *taker, Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	Datum *elements;
	bool *nulls;
	int count;

	if (ARR_NDIM(array) > 1)
		refuse_value(taker->into, ERRCODE_ARRAY_SUBSCRIPT_ERROR, "a multidimensional array");
	if (ARR_NDIM(array) == 1 && ARR_LBOUND(array)[0] != 1)
		refuse_value(taker->into, ERRCODE_ARRAY_SUBSCRIPT_ERROR,
					 "an array whose first subscript is not 1");
	deconstruct_array(array, ARR_ELEMTYPE(array), taker->element_length, taker->element_by_value,
					  taker->element_alignment, &elements, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		datum_take(taker->element, elements[i], nulls[i]);
	}
	builder_add_nested(taker->into);
}

static void
from_anything_to_unknown(const DatumTaker *taker, Datum value)
{
	refuse_value(taker->into, ERRCODE_DATATYPE_MISMATCH, "anything but NULL");
}

static TakeFunction
choose_function(IceKind kind, Oid type)
{
	if (kind == ICE_UNKNOWN)
		return from_anything_to_unknown;
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
			return kind == ICE_STRING && GetDatabaseEncoding() == PG_UTF8 ? from_utf8 : from_text;
		case JSONOID:
			return kind == ICE_STRING ? from_text : from_json;
		case JSONBOID:
			return from_jsonb;
		case BOOLOID:
			return from_bool;
		case INT4OID:
			return kind == ICE_INT ? from_int4 : from_other_integer;
		case INT8OID:
			return kind == ICE_LONG ? from_int8 : from_other_integer;
		case FLOAT4OID:
		case FLOAT8OID:
			return ice_type_is_floating(ICE_TYPE(kind)) ? from_real : from_other_integer;
		case NUMERICOID:
			return from_numeric;
		case DATEOID:
			return kind == ICE_DATE ? from_date : from_date_to_timestamp;
		case TIMEOID:
			return from_time;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return from_timestamp;
		case UUIDOID:
			return from_uuid;
		case BYTEAOID:
			return from_bytea;
		default:
			return from_array;
	}
}

DatumTaker *
datum_taker_create(VectorBuilder *into, SqlType declared)
{
	DatumTaker *taker = palloc0(sizeof(DatumTaker));

	taker->into = into;
	taker->type = sql_type_base(declared).oid;
	taker->take = choose_function(into->field->type.kind, taker->type);
	if (taker->take == from_array)
	{
		SqlType element = {get_element_type(taker->type), -1};

		taker->element = datum_taker_create(&into->children[0], element);
		get_typlenbyvalalign(element.oid, &taker->element_length, &taker->element_by_value,
							 &taker->element_alignment);
	}
	return taker;
}
