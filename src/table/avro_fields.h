/*
 * avro_fields.h
 *		Avro schemas with field ids, spelled as string literals.  Private to table/.
 */
#ifndef ICE_AVRO_FIELDS_H
#define ICE_AVRO_FIELDS_H

#define AVRO_BOOLEAN "\"boolean\""
#define AVRO_INT "\"int\""
#define AVRO_LONG "\"long\""
#define AVRO_STRING "\"string\""
#define AVRO_BYTES "\"bytes\""

#define AVRO_REQUIRED(id, name, type)                                                              \
	"{\"name\":\"" name "\",\"type\":" type ",\"field-id\":" #id "}"
#define AVRO_OPTIONAL(id, name, type)                                                              \
	"{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null,\"field-id\":" #id "}"

#define AVRO_RECORD(name, fields)                                                                  \
	"{\"type\":\"record\",\"name\":\"" name "\",\"fields\":[" fields "]}"
#define AVRO_LIST(id, type) "{\"type\":\"array\",\"items\":" type ",\"element-id\":" #id "}"

/* With keys that are ints. */
#define AVRO_MAP(key_id, value_id, type)                                                           \
	"{\"type\":\"array\",\"logicalType\":\"map\",\"items\":" AVRO_RECORD(                          \
		"k" #key_id "_v" #value_id,                                                                \
		AVRO_REQUIRED(key_id, "key", AVRO_INT) "," AVRO_REQUIRED(value_id, "value", type)) "}"

#endif
