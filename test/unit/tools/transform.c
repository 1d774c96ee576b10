/*
 * transform.c
 *		Prints a value's hash or partition value, as JSON.
 *
 *		transform {hash|TRANSFORM TYPE VALUE}...
 */
#include "postgres.h"

#include "base/value_text.h"
#include "shim/shim.h"
#include "table/transform.h"

static void
print_result(void *arg)
{
	char **words = arg;
	int32 argument;
	TransformKind transform = transform_parse(words[0], &argument);
	IceType type;
	IceValue value;
	StringInfoData out;

	if (!ice_type_parse(words[1], &type) ||
		!ice_value_parse(type, bytes_of_string(words[2]), &value))
		elog(ERROR, "\"%s\" is not of type %s", words[2], words[1]);
	initStringInfo(&out);
	if (strcmp(words[0], "hash") == 0)
		appendStringInfo(&out, "%d", transform_hash(type, &value));
	else
	{
		value = transform_apply(transform, argument, type, value);
		ice_value_append_json(&out, transform_result_type(transform, type), &value);
	}
	printf("{\"result\": %s}\n", out.data);
}

int
main(int argc, char **argv)
{
	for (int i = 1; i + 2 < argc; i += 3)
		shim_run(print_result, &argv[i]);
	return EXIT_SUCCESS;
}
