/*
 * credentials.c
 *		Fuzzes the replies and files that hold credentials.
 *
 * Links: src/storage/credential_text.c src/storage/object/store_reply.c src/storage/object/xml.c
 */
#include "postgres.h"

#include "fuzz/fuzz.h"
#include "storage/credential_text.h"

static void
use_keys(AwsKeys keys)
{
	fuzz_use_string(keys.access_key_id);
	fuzz_use_string(keys.secret_access_key);
	fuzz_use_string(keys.session_token);
	fuzz_use_string(keys.error);
}

static void
use_profile(Bytes input, const char *profile)
{
	for (int is_config = 0; is_config < 2; is_config++)
	{
		fuzz_use_string(aws_profile_value(input, is_config, profile, "aws_access_key_id"));
		fuzz_use_string(aws_profile_value(input, is_config, profile, NULL));
	}
}

void
fuzz_target(Bytes input)
{
	TokenReply reply = token_reply_parse(input);
	ServiceAccountKey key = service_account_key_parse(input);

	fuzz_use_string(reply.token);
	fuzz_use_string(reply.error);
	if (!(reply.life_ms >= 0))
		elog(ERROR, "a token's life is no length of time");
	fuzz_use_string(key.email);
	fuzz_use_string(key.private_key);
	fuzz_use_string(key.private_key_id);
	fuzz_use_string(key.token_uri);
	use_keys(aws_keys_parse_json(input));
	use_keys(aws_keys_parse_sts(input));
	use_profile(input, "default");
	use_profile(input, "lake");
}

size_t
fuzz_mutate(uint8 *data, size_t length, size_t capacity)
{
	return (length > 0 && data[0] == '{' ? fuzz_mutate_json : fuzz_mutate_bytes)(data, length,
																				 capacity);
}
