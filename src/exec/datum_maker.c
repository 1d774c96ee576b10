/*
 * datum_maker.c
 *		A conversion function for each pair of an Iceberg type and a declared one.
 *
 * A row is converted before a view or a policy can hide it, and an UPDATE converts columns that its
 * role may not read.  So an error gives the value only to the server's log.
 */
#include "postgres.h"

#include <math.h>

#include "base/json.h"
#include "base/limits.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "base/value_text.h"
#include "exec/datum.h"
#include "exec/datum_maker.h"
#include "format/vector_json.h"

/* The entries of a larger dictionary repeat too seldom to be worth keeping. */
#define MAX_REMEMBERED_ENTRIES 65536

#define VALUE_AT(c_type, vector, row)                                                              \
	(((const c_type *) (vector)->values)[vector_slot(vector, row)])

static bool
is_text_or_json(Oid type)
{
	return type == TEXTOID || type == VARCHAROID || type == JSONOID || type == JSONBOID;
}

static void
report_misfit(const DatumMaker *maker, const Vector *vector, int row)
{
	IceValue value = vector_value(vector, row);
	StringInfoData text;

	initStringInfo(&text);
	ice_value_append_text(&text, vector->type, &value);
	ereport(ERROR,
			errcode(ice_type_is_timestamp(vector->type) || vector->type.kind == ICE_TIME
						? ERRCODE_DATETIME_VALUE_OUT_OF_RANGE
						: ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("value of Iceberg type %s does not fit type %s", ice_type_name(vector->type),
				   format_type_with_typemod(maker->type.oid, maker->type.typmod)),
			errdetail_log("The value is %s.", text.data),
			errhint("If the Iceberg type has changed, run iceberg_sync_schema()."));
}

static Datum
as_bool(DatumMaker *maker, const Vector *vector, int row)
{
	return BoolGetDatum(VALUE_AT(uint8, vector, row) != 0);
}

static Datum
as_int4(DatumMaker *maker, const Vector *vector, int row)
{
	return Int32GetDatum(VALUE_AT(int32, vector, row));
}

static Datum
as_int8(DatumMaker *maker, const Vector *vector, int row)
{
	return Int64GetDatum(VALUE_AT(int64, vector, row));
}

static Datum
as_float4(DatumMaker *maker, const Vector *vector, int row)
{
	return Float4GetDatum(VALUE_AT(float, vector, row));
}

static Datum
as_float8(DatumMaker *maker, const Vector *vector, int row)
{
	return Float8GetDatum(VALUE_AT(double, vector, row));
}

/* An integer of any width as int4, int8 or float8. */
static Datum
as_other_integer(DatumMaker *maker, const Vector *vector, int row)
{
	int128 value = vector_integer(vector, row);

	if (maker->type.oid == INT4OID && value == (int32) value)
		return Int32GetDatum((int32) value);
	if (maker->type.oid == INT8OID && value == (int64) value)
		return Int64GetDatum((int64) value);
	if (maker->type.oid != FLOAT8OID || value != (int128) (double) value)
		report_misfit(maker, vector, row);
	return Float8GetDatum((double) value);
}

static Datum
as_other_float(DatumMaker *maker, const Vector *vector, int row)
{
	double value = vector_value(vector, row).real;

	if (maker->type.oid == FLOAT8OID)
		return Float8GetDatum(value);
	if (!isnan(value) && value != (float) value)
		report_misfit(maker, vector, row);
	return Float4GetDatum((float) value);
}

static Datum
as_numeric(DatumMaker *maker, const Vector *vector, int row)
{
	int128 value = vector_integer(vector, row);
	int scale = vector->type.scale;
	Datum result;
	int digits;

	if (maker->type.typmod < 0)
		return numeric_datum_from_unscaled(value, scale);
	digits = numeric_type_precision(maker->type) - numeric_type_scale(maker->type) + scale;
	if (digits <= ICE_MAX_DECIMAL_PRECISION &&
		unlikely(value >= power_of_ten(digits) || value <= -power_of_ten(digits)))
		report_misfit(maker, vector, row);
	result = numeric_datum_from_unscaled(value, scale);
	if (numeric_type_scale(maker->type) == scale)
		return result;
	return DirectFunctionCall2(numeric, result, Int32GetDatum(maker->type.typmod));
}

static int64
micros_at(const Vector *vector, int row)
{
	int64 value = VALUE_AT(int64, vector, row);

	return ice_type_is_nanosecond(vector->type) ? floor_divide(value, ICE_NANOS_PER_MICRO) : value;
}

/* A declared precision, as in timestamp(3), must not round the value. */
static int64
exact_micros_at(const DatumMaker *maker, const Vector *vector, int row)
{
	int64 micros = micros_at(vector, row);

	if (unlikely(maker->type.typmod >= 0) &&
		micros % (int64) power_of_ten(Max(MAX_TIMESTAMP_PRECISION - maker->type.typmod, 0)) != 0)
		report_misfit(maker, vector, row);
	return micros;
}

static Datum
as_date(DatumMaker *maker, const Vector *vector, int row)
{
	return date_datum_from_unix_days(VALUE_AT(int32, vector, row));
}

static Datum
as_date_of_timestamp(DatumMaker *maker, const Vector *vector, int row)
{
	int64 micros = micros_at(vector, row);

	if (micros % ICE_MICROS_PER_DAY != 0)
		report_misfit(maker, vector, row);
	return date_datum_from_unix_days(micros / ICE_MICROS_PER_DAY);
}

static Datum
as_time(DatumMaker *maker, const Vector *vector, int row)
{
	int64 micros = exact_micros_at(maker, vector, row);

	if (micros < 0 || micros > ICE_MICROS_PER_DAY)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("time out of range"),
				errdetail_log("It is " INT64_FORMAT " microseconds from midnight.", micros));
	return TimeADTGetDatum(micros);
}

static Datum
as_timestamp(DatumMaker *maker, const Vector *vector, int row)
{
	return timestamp_datum_from_unix_micros(exact_micros_at(maker, vector, row));
}

static Datum
as_uuid(DatumMaker *maker, const Vector *vector, int row)
{
	Bytes bytes = VALUE_AT(Bytes, vector, row);

	ice_check(bytes.length == UUID_LEN, "UUID has %zu bytes", bytes.length);
	return PointerGetDatum(memcpy(palloc(UUID_LEN), bytes.data, UUID_LEN));
}

static Datum
as_bytea(DatumMaker *maker, const Vector *vector, int row)
{
	return bytea_datum_from_bytes(VALUE_AT(Bytes, vector, row));
}

static Datum
as_text(DatumMaker *maker, const Vector *vector, int row)
{
	return text_datum_from_utf8(VALUE_AT(Bytes, vector, row));
}

/* A string column that is declared as JSON holds documents; any other value becomes one. */
static const char *
json_at(const DatumMaker *maker, const Vector *vector, int row)
{
	StringInfoData json;

	if (vector->type.kind == ICE_STRING)
	{
		text_check(VALUE_AT(Bytes, vector, row));
		return bytes_to_string(VALUE_AT(Bytes, vector, row));
	}
	initStringInfo(&json);
	vector_append_json(&json, maker->field, vector, row);
	return json.data;
}

/* A row can take far more than its file does, since its values may all be one stored string. */
static inline void
check_row_memory(size_t more)
{
	size_t size = MemoryContextMemAllocated(CurrentMemoryContext, false) + more;

	if (unlikely(size > ICE_MEGABYTE))
		read_memory_check(size);
}

static Datum
json_datum_from_utf8(const char *json)
{
	Datum document = text_datum_from_utf8(bytes_of_string(json));

	return DirectFunctionCall1(json_in, CStringGetDatum(TextDatumGetCString(document)));
}

/* PostgreSQL's parser quotes the document in an error's detail and context. */
static Datum
parse_unquoted(Datum (*parse)(const char *json), const char *json)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile Datum result = (Datum) 0;

	PG_TRY();
	{
		result = parse(json);
	}
	PG_CATCH();
	{
		const ErrorData *error;

		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		ereport(ERROR, errcode(error->sqlerrcode), errmsg_internal("%s", error->message),
				error->detail != NULL ? errdetail_log("%s", error->detail) : 0);
	}
	PG_END_TRY();
	return result;
}

static Datum
as_jsonb(DatumMaker *maker, const Vector *vector, int row)
{
	Bytes json = bytes_of_string(json_at(maker, vector, row));

	if (unlikely(json.length > ICE_MEGABYTE))
		check_row_memory(json_tree_memory(json));
	return parse_unquoted(jsonb_datum_from_utf8, (const char *) json.data);
}

static Datum
as_json(DatumMaker *maker, const Vector *vector, int row)
{
	return parse_unquoted(json_datum_from_utf8, json_at(maker, vector, row));
}

static Bytes
text_at(const DatumMaker *maker, const Vector *vector, int row)
{
	StringInfoData text;
	IceValue value;

	if (vector->type.kind == ICE_STRING)
		return VALUE_AT(Bytes, vector, row);
	if (vector->type.kind == ICE_VARIANT || ice_type_is_nested(vector->type))
		return bytes_of_string(json_at(maker, vector, row));
	value = vector_value(vector, row);
	initStringInfo(&text);
	ice_value_append_text(&text, vector->type, &value);
	return bytes_make(text.data, text.len);
}

/* Any value as text or varchar(n).  Unlike a cast, this does not cut trailing spaces either. */
static Datum
as_other_text(DatumMaker *maker, const Vector *vector, int row)
{
	Datum result = text_datum_from_utf8(text_at(maker, vector, row));
	const text *made = (const text *) DatumGetPointer(result);
	int length = (int) VARSIZE(made) - VARHDRSZ;
	int limit = maker->type.typmod - VARHDRSZ;

	if (maker->type.typmod >= 0 && length > limit &&
		pg_mbstrlen_with_len(VARDATA(made), length) > limit)
		ereport(ERROR, errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				errmsg("value too long for type character varying(%d)", limit));
	return result;
}

static Datum
as_array(DatumMaker *maker, const Vector *vector, int row)
{
	DatumMaker *element = maker->element;
	int first = vector->offsets[row];
	int count = vector->offsets[row + 1] - first;
	int lower_bound = 1;
	Datum *values = palloc(sizeof(Datum) * count);
	bool *nulls = palloc(count);
	Oid type = OidIsValid(element->domain) ? element->domain : element->type.oid;

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		values[i] = datum_make(element, vector->children[0], first + i, &nulls[i]);
		if (!maker->element_by_value)
			check_row_memory(0);
	}
	return PointerGetDatum(construct_md_array(values, nulls, 1, &count, &lower_bound, type,
											  maker->element_length, maker->element_by_value,
											  maker->element_alignment));
}

static Datum
as_nothing(DatumMaker *maker, const Vector *vector, int row)
{
	ice_corrupt("field of type unknown has a value");
}

/* Makes each dictionary entry's Datum once.  For types that are passed by reference. */
static Datum
make_by_dictionary(DatumMaker *maker, const Vector *vector, int row)
{
	Datum *entry;

	if (vector->codes == NULL || vector->dictionary_size > MAX_REMEMBERED_ENTRIES)
		return maker->make_entry(maker, vector, row);
	if (unlikely(maker->dictionary_id != vector->dictionary_id))
	{
		if (maker->dictionary_context == NULL)
			maker->dictionary_context = AllocSetContextCreate(
				maker->context, "iceberg_fdw dictionary", ALLOCSET_START_SMALL_SIZES);
		MemoryContextReset(maker->dictionary_context);
		maker->dictionary = MemoryContextAllocZero(maker->dictionary_context,
												   sizeof(Datum) * vector->dictionary_size);
		maker->dictionary_id = vector->dictionary_id;
	}
	entry = &maker->dictionary[vector->codes[row]];
	if (unlikely(*entry == (Datum) 0))
	{
		MemoryContext caller = MemoryContextSwitchTo(maker->dictionary_context);

		*entry = maker->make_entry(maker, vector, row);
		MemoryContextSwitchTo(caller);
	}
	return *entry;
}

static DatumFunction
choose_text_function(IceKind kind, SqlType type)
{
	if (type.oid == JSONBOID)
		return as_jsonb;
	if (type.oid == JSONOID)
		return as_json;
	return kind == ICE_STRING && type.typmod < 0 ? as_text : as_other_text;
}

static DatumFunction
choose_function(IceKind kind, SqlType type)
{
	if (kind == ICE_UNKNOWN)
		return as_nothing;
	if (is_text_or_json(type.oid))
		return choose_text_function(kind, type);
	switch (type.oid)
	{
		case BOOLOID:
			return as_bool;
		case INT4OID:
			return kind == ICE_INT ? as_int4 : as_other_integer;
		case INT8OID:
			return kind == ICE_LONG ? as_int8 : as_other_integer;
		case FLOAT4OID:
			return kind == ICE_FLOAT ? as_float4 : as_other_float;
		case FLOAT8OID:
			if (kind == ICE_DOUBLE)
				return as_float8;
			return kind == ICE_FLOAT ? as_other_float : as_other_integer;
		case NUMERICOID:
			return as_numeric;
		case DATEOID:
			return kind == ICE_DATE ? as_date : as_date_of_timestamp;
		case TIMEOID:
			return as_time;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return as_timestamp;
		case UUIDOID:
			return as_uuid;
		case BYTEAOID:
			return as_bytea;
		default:
			return as_array;
	}
}

DatumMaker *
datum_maker_create(const IceField *field, SqlType declared)
{
	DatumMaker *maker = palloc0(sizeof(DatumMaker));

	maker->field = field;
	maker->type = sql_type_base(declared);
	maker->domain = maker->type.oid != declared.oid ? declared.oid : InvalidOid;
	maker->context = CurrentMemoryContext;
	maker->make = choose_function(field->type.kind, maker->type);
	if (maker->make == as_array)
	{
		SqlType element = {get_element_type(maker->type.oid), maker->type.typmod};

		maker->element = datum_maker_create(&field->children[0], element);
		get_typlenbyvalalign(element.oid, &maker->element_length, &maker->element_by_value,
							 &maker->element_alignment);
	}
	else if (!get_typbyval(maker->type.oid))
	{
		maker->make_entry = maker->make;
		maker->make = make_by_dictionary;
	}
	return maker;
}

void
datum_maker_check_domain(DatumMaker *maker, Datum value, bool is_null)
{
	domain_check(value, is_null, maker->domain, &maker->domain_state, maker->context);
}
