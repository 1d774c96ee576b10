/*
 * type_map.c
 *		The table of types, and the rules for declared ones.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "exec/type_map.h"

#define INT_DIGITS 10
#define LONG_DIGITS 19

static const Oid default_types[] = {
	[ICE_UNKNOWN] = TEXTOID,
	[ICE_BOOLEAN] = BOOLOID,
	[ICE_INT] = INT4OID,
	[ICE_LONG] = INT8OID,
	[ICE_FLOAT] = FLOAT4OID,
	[ICE_DOUBLE] = FLOAT8OID,
	[ICE_DECIMAL] = NUMERICOID,
	[ICE_DATE] = DATEOID,
	[ICE_TIME] = TIMEOID,
	[ICE_TIMESTAMP] = TIMESTAMPOID,
	[ICE_TIMESTAMPTZ] = TIMESTAMPTZOID,
	[ICE_TIMESTAMP_NS] = TIMESTAMPOID,
	[ICE_TIMESTAMPTZ_NS] = TIMESTAMPTZOID,
	[ICE_STRING] = TEXTOID,
	[ICE_UUID] = UUIDOID,
	[ICE_FIXED] = BYTEAOID,
	[ICE_BINARY] = BYTEAOID,
	[ICE_GEOMETRY] = BYTEAOID,
	[ICE_GEOGRAPHY] = BYTEAOID,
	[ICE_VARIANT] = JSONBOID,
	[ICE_STRUCT] = JSONBOID,
	[ICE_LIST] = JSONBOID,
	[ICE_MAP] = JSONBOID,
};

static bool
is_list_of_primitives(const IceField *field)
{
	return field->type.kind == ICE_LIST && default_types[field->children[0].type.kind] != JSONBOID;
}

SqlType
type_map_default(const IceField *field)
{
	SqlType type = {default_types[field->type.kind], -1};

	if (field->type.kind == ICE_DECIMAL)
		type.typmod = (field->type.precision << 16 | field->type.scale) + VARHDRSZ;
	else if (is_list_of_primitives(field))
	{
		type = type_map_default(&field->children[0]);
		type.oid = get_array_type(type.oid);
	}
	return type;
}

SqlType
sql_type_base(SqlType type)
{
	type.oid = getBaseTypeAndTypmod(type.oid, &type.typmod);
	return type;
}

int
numeric_type_precision(SqlType type)
{
	return (type.typmod - VARHDRSZ) >> 16;
}

/* The scale is a signed number of 11 bits. */
int
numeric_type_scale(SqlType type)
{
	return (((type.typmod - VARHDRSZ) & 0x7FF) ^ 0x400) - 0x400;
}

static bool
numeric_holds(SqlType type, int whole_digits, int scale)
{
	return type.typmod < 0 ||
		   (numeric_type_scale(type) >= scale &&
			numeric_type_precision(type) - numeric_type_scale(type) >= whole_digits);
}

static bool
is_wider_number(IceType type, SqlType declared)
{
	bool is_numeric = declared.oid == NUMERICOID;

	switch (type.kind)
	{
		case ICE_INT:
			return declared.oid == INT8OID || declared.oid == FLOAT8OID ||
				   (is_numeric && numeric_holds(declared, INT_DIGITS, 0));
		case ICE_LONG:
			return is_numeric && numeric_holds(declared, LONG_DIGITS, 0);
		case ICE_FLOAT:
			return declared.oid == FLOAT8OID;
		case ICE_DECIMAL:
			if (is_numeric)
				return numeric_holds(declared, type.precision - type.scale, type.scale);
			return type.scale == 0 && ((declared.oid == INT4OID && type.precision < INT_DIGITS) ||
									   (declared.oid == INT8OID && type.precision < LONG_DIGITS));
		default:
			return false;
	}
}

static SqlType
element_type(SqlType array)
{
	return (SqlType){get_element_type(array.oid), array.typmod};
}

static bool
is_array(SqlType type)
{
	Oid element = get_element_type(type.oid);

	return OidIsValid(element) && get_array_type(element) == type.oid;
}

bool
type_map_accepts(const IceField *field, SqlType declared)
{
	declared = sql_type_base(declared);
	if (field->type.kind == ICE_UNKNOWN || declared.oid == TEXTOID || declared.oid == VARCHAROID ||
		declared.oid == JSONOID || declared.oid == JSONBOID)
		return true;
	if (field->type.kind == ICE_LIST)
		return is_array(declared) && type_map_accepts(&field->children[0], element_type(declared));
	if (field->type.kind != ICE_DECIMAL && declared.oid == default_types[field->type.kind])
		return true;
	return is_wider_number(field->type, declared);
}

bool
type_map_accepted_before_promotion(const IceField *field, SqlType declared)
{
	IceField before = *field;

	declared = sql_type_base(declared);
	switch (field->type.kind)
	{
		case ICE_LIST:
			return is_array(declared) &&
				   type_map_accepted_before_promotion(&field->children[0], element_type(declared));
		case ICE_LONG:
			before.type.kind = ICE_INT;
			break;
		case ICE_DOUBLE:
			before.type.kind = ICE_FLOAT;
			break;
		case ICE_TIMESTAMP:
		case ICE_TIMESTAMP_NS:
			before.type.kind = ICE_DATE;
			break;
		case ICE_DECIMAL:
			before.type.precision = Max(field->type.scale, 1);
			break;
		default:
			return false;
	}
	return type_map_accepts(&before, declared);
}
