/*
 * credential_text.c
 *		Parsing the replies and files that hold credentials.
 */
#include "postgres.h"

#include "base/json.h"
#include "storage/credential_text.h"
#include "storage/object/store_reply.h"
#include "storage/object/xml.h"

static const char *
unless_empty(const char *text)
{
	return text != NULL && text[0] != '\0' ? text : NULL;
}

/* A string or a number. */
static const char *
member_text(const JsonNode *object, const char *key)
{
	const JsonNode *value = json_node_get(object, key);
	JsonKind kind = json_node_kind(value);

	if (kind != JSON_KIND_STRING && kind != JSON_KIND_NUMBER)
		return NULL;
	return unless_empty(bytes_to_string(json_node_scalar(value, key)));
}

static const char *
error_text(const char *code, const char *words)
{
	if (code != NULL && words != NULL)
		return psprintf("%s: %s", code, words);
	return code != NULL ? code : words;
}

TokenReply
token_reply_parse(Bytes reply)
{
	JsonNode *body = json_tree_try_parse(reply);
	const char *seconds = member_text(body, "expires_in");
	double life_ms = seconds != NULL ? strtod(seconds, NULL) * 1000 : 0;
	const char *code = member_text(body, "error");

	return (TokenReply){member_text(body, "access_token"), life_ms > 0 ? life_ms : 0,
						code != NULL ? error_text(code, member_text(body, "error_description"))
									 : member_text(json_node_get(body, "error"), "message")};
}

static int64
time_or_zero(const char *text)
{
	return text != NULL ? store_time_parse(text) : 0;
}

AwsKeys
aws_keys_parse_json(Bytes reply)
{
	JsonNode *body = json_tree_try_parse(reply);
	const char *error = error_text(member_text(body, "code"), member_text(body, "message"));

	if (error == NULL)
		error = error_text(member_text(body, "Code"), member_text(body, "Message"));
	return (AwsKeys){member_text(body, "AccessKeyId"), member_text(body, "SecretAccessKey"),
					 member_text(body, "Token"), time_or_zero(member_text(body, "Expiration")),
					 error};
}

AwsKeys
aws_keys_parse_sts(Bytes reply)
{
	List *elements = xml_parse(reply);

	return (AwsKeys){unless_empty(xml_find_text(elements, "AccessKeyId")),
					 unless_empty(xml_find_text(elements, "SecretAccessKey")),
					 unless_empty(xml_find_text(elements, "SessionToken")),
					 time_or_zero(xml_find_text(elements, "Expiration")),
					 store_error_text(store_error_parse(reply))};
}

static Bytes
trim(Bytes text)
{
	while (text.length > 0 && text.data[0] <= ' ')
		text = bytes_make(text.data + 1, text.length - 1);
	while (text.length > 0 && text.data[text.length - 1] <= ' ')
		text.length--;
	return text;
}

/* Takes what comes before the separator from the text, and the separator too. */
static Bytes
take_until(Bytes *text, char separator)
{
	const uint8 *end = text->length > 0 ? memchr(text->data, separator, text->length) : NULL;
	Bytes taken = bytes_make(text->data, end != NULL ? (size_t) (end - text->data) : text->length);

	*text = end != NULL ? bytes_make(end + 1, text->length - taken.length - 1) : bytes_make("", 0);
	return taken;
}

/* A comment starts a line, or follows white space. */
static Bytes
without_comment(Bytes line)
{
	for (size_t i = 0; i < line.length; i++)
		if ((line.data[i] == '#' || line.data[i] == ';') && (i == 0 || line.data[i - 1] <= ' '))
			return bytes_make(line.data, i);
	return line;
}

static bool
section_is_profile(Bytes line, bool is_config, const char *profile)
{
	Bytes word = bytes_of_string("profile");
	Bytes name;

	(void) take_until(&line, '[');
	name = trim(take_until(&line, ']'));
	if (is_config && name.length > word.length && bytes_start_with(name, word) &&
		name.data[word.length] <= ' ')
		name = trim(bytes_make(name.data + word.length, name.length - word.length));
	else if (is_config && strcmp(profile, "default") != 0)
		return false;
	return bytes_equal(name, bytes_of_string(profile));
}

/* The last value counts.  Lines that are indented further than a key are its own settings. */
char *
aws_profile_value(Bytes file, bool is_config, const char *profile, const char *key)
{
	Bytes found = {0};
	bool is_inside = false;
	size_t key_indent = SIZE_MAX;

	while (file.length > 0)
	{
		Bytes whole = without_comment(take_until(&file, '\n'));
		Bytes line = trim(whole);
		size_t indent = line.data - whole.data;

		if (line.length > 0 && line.data[0] == '[')
		{
			is_inside = section_is_profile(line, is_config, profile);
			key_indent = SIZE_MAX;
			if (is_inside && key == NULL)
				return pstrdup(profile);
		}
		else if (line.length > 0 && is_inside && indent <= key_indent)
		{
			Bytes name = trim(take_until(&line, '='));

			key_indent = indent;
			if (name.length == strlen(key) &&
				pg_strncasecmp((const char *) name.data, key, name.length) == 0)
				found = trim(line);
		}
	}
	return found.length > 0 ? bytes_to_string(found) : NULL;
}

ServiceAccountKey
service_account_key_parse(Bytes text)
{
	JsonNode *key = json_tree_try_parse(text);

	return (ServiceAccountKey){member_text(key, "client_email"), member_text(key, "private_key"),
							   member_text(key, "private_key_id"), member_text(key, "token_uri")};
}
