/*
 * type.h
 *		Iceberg's types and fields.
 */
#ifndef ICE_TYPE_H
#define ICE_TYPE_H

typedef enum IceKind
{
	ICE_UNKNOWN, /* always NULL */
	ICE_BOOLEAN,
	ICE_INT,
	ICE_LONG,
	ICE_FLOAT,
	ICE_DOUBLE,
	ICE_DECIMAL,
	ICE_DATE,		 /* days since 1970 */
	ICE_TIME,		 /* microseconds since midnight */
	ICE_TIMESTAMP,	 /* microseconds since 1970 */
	ICE_TIMESTAMPTZ, /* likewise */
	ICE_TIMESTAMP_NS,
	ICE_TIMESTAMPTZ_NS,
	ICE_STRING,
	ICE_UUID,
	ICE_FIXED,
	ICE_BINARY,
	ICE_GEOMETRY,
	ICE_GEOGRAPHY,
	ICE_VARIANT, /* a value is its encoded metadata followed by its encoded value */
	ICE_STRUCT,
	ICE_LIST,
	ICE_MAP
} IceKind;

#define ICE_MAX_DECIMAL_PRECISION 38

typedef struct IceType
{
	IceKind kind;
	int16 precision; /* decimal */
	int16 scale;	 /* decimal */
	int32 length;	 /* fixed */
} IceType;

#define ICE_TYPE(k) ((IceType){.kind = (k)})

/* How a vector holds values of a type. */
typedef enum IceLayout
{
	LAYOUT_NONE,   /* unknown, struct, list, map */
	LAYOUT_BOOL,   /* bool */
	LAYOUT_INT32,  /* int, date */
	LAYOUT_INT64,  /* long, time, timestamps; decimals of up to 18 digits, unscaled */
	LAYOUT_INT128, /* wider decimals, unscaled */
	LAYOUT_FLOAT,
	LAYOUT_DOUBLE,
	LAYOUT_BYTES /* Bytes: string, uuid, fixed, binary, geometry, geography, variant */
} IceLayout;

#define ICE_NO_FIELD_ID (-1)

/* Field ids that the specification reserves. */
#define ICE_FIELD_DELETE_FILE_PATH 2147483546
#define ICE_FIELD_DELETE_POS 2147483545
#define ICE_FIELD_ROW_ID 2147483540
#define ICE_FIELD_LAST_UPDATED_SEQUENCE_NUMBER 2147483539

/*
 * A field of a schema; a schema is a field of kind struct.  A list has one child, its element,
 * and a map two, its key and value.  Names are UTF-8.
 */
typedef struct IceField
{
	int32 id;
	const char *name;
	IceType type;
	bool required;
	const char *doc;			  /* or NULL */
	const char *initial_default;  /* JSON text in the specification's form, or NULL */
	const char *unsupported_type; /* the name of a type that we lack, which stands as ICE_UNKNOWN */
	int child_count;
	struct IceField *children;

	/* For writing: */
	const char *write_default; /* like initial_default */
	const char *spatial_type;  /* a geometry's or geography's type as written, or NULL */
} IceField;

static inline bool
ice_type_is_nested(IceType type)
{
	return type.kind == ICE_STRUCT || type.kind == ICE_LIST || type.kind == ICE_MAP;
}

static inline bool
ice_type_is_floating(IceType type)
{
	return type.kind == ICE_FLOAT || type.kind == ICE_DOUBLE;
}

static inline bool
ice_type_is_nanosecond(IceType type)
{
	return type.kind == ICE_TIMESTAMP_NS || type.kind == ICE_TIMESTAMPTZ_NS;
}

static inline bool
ice_type_is_timestamp(IceType type)
{
	return type.kind == ICE_TIMESTAMP || type.kind == ICE_TIMESTAMPTZ ||
		   ice_type_is_nanosecond(type);
}

static inline IceLayout
ice_type_layout(IceType type)
{
	switch (type.kind)
	{
		case ICE_BOOLEAN:
			return LAYOUT_BOOL;
		case ICE_INT:
		case ICE_DATE:
			return LAYOUT_INT32;
		case ICE_FLOAT:
			return LAYOUT_FLOAT;
		case ICE_DOUBLE:
			return LAYOUT_DOUBLE;
		case ICE_DECIMAL:
			return type.precision <= 18 ? LAYOUT_INT64 : LAYOUT_INT128;
		case ICE_LONG:
		case ICE_TIME:
		case ICE_TIMESTAMP:
		case ICE_TIMESTAMPTZ:
		case ICE_TIMESTAMP_NS:
		case ICE_TIMESTAMPTZ_NS:
			return LAYOUT_INT64;
		case ICE_STRING:
		case ICE_UUID:
		case ICE_FIXED:
		case ICE_BINARY:
		case ICE_GEOMETRY:
		case ICE_GEOGRAPHY:
		case ICE_VARIANT:
			return LAYOUT_BYTES;
		default:
			return LAYOUT_NONE;
	}
}

/* Whether its values are integers: of units, days, microseconds or a decimal's last digit. */
static inline bool
ice_type_is_integral(IceType type)
{
	IceLayout layout = ice_type_layout(type);

	return layout == LAYOUT_INT32 || layout == LAYOUT_INT64 || layout == LAYOUT_INT128;
}

/* Bytes per value in a vector. */
extern size_t ice_type_width(IceType type);

extern bool ice_type_equal(IceType a, IceType b);

/* The specification's spelling, such as "decimal(9,2)"; a nested type is just "struct". */
extern const char *ice_type_name(IceType type);

/* The inverse, for every type but the nested ones.  False if the name is not known. */
extern bool ice_type_parse(const char *name, IceType *type);

/* A direct child, or NULL. */
extern const IceField *ice_field_child(const IceField *parent, int32 id);

/* A field at any depth below `parent`, or NULL. */
extern const IceField *ice_field_find(const IceField *parent, int32 id);

/* Raises an error if the field, or one below it, has a type that we lack. */
extern void ice_field_require_supported(const IceField *field);

#endif
