/*
 * sigv4.c
 *		AWS Signature Version 4.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "storage/aws/sigv4.h"
#include "storage/crypto.h"
#include "storage/http/url.h"

#define DATE_LENGTH 8

/* Google's signature differs from Amazon's only in these words. */
typedef struct Dialect
{
	const char *name;
	const char *header_prefix;
	const char *terminator;
} Dialect;

static const Dialect amazon = {"AWS4", "x-amz-", "aws4_request"};
static const Dialect google = {"GOOG4", "x-goog-", "goog4_request"};

/* What is the same for each attempt. */
typedef struct Signing
{
	AwsSigner signer;
	const Dialect *dialect;
	const char *host;
	const char *target; /* the first three lines of the canonical request */
	const char *payload_hash;
} Signing;

static char *
signature_of(const Signing *signing, const char *date, const char *text)
{
	const AwsSigner *signer = &signing->signer;
	const char *secret = psprintf("%s%s", signing->dialect->name, signer->secret_access_key);
	const char *steps[] = {signer->region, signer->service, signing->dialect->terminator, text};
	Bytes digest = hmac_sha256(bytes_of_string(secret), date);

	for (size_t i = 0; i < lengthof(steps); i++)
		digest = hmac_sha256(digest, steps[i]);
	return hex_of(digest);
}

/* Every parameter has an `=` and is encoded alike, and they are in order. */
static char *
canonical_query(const char *query)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach (cell, name_values_sort(url_query_split(query)))
	{
		const NameValue *parameter = lfirst(cell);

		appendStringInfo(&out, "%s%s=%s", out.len > 0 ? "&" : "",
						 url_encode_once(parameter->name, ""),
						 url_encode_once(parameter->value, ""));
	}
	return out.data;
}

/* Every service but an object store encodes the path a second time. */
static const char *
canonical_path(const char *path, const char *service)
{
	if (path[0] == '\0')
		return "/";
	return strcmp(service, "s3") == 0 || strcmp(service, "storage") == 0 ? path
																		 : url_encode(path, "/");
}

/* The headers that a signature needs, beside the signature itself. */
static List *
signing_headers(const Signing *signing, const char *timestamp)
{
	const char *prefix = signing->dialect->header_prefix;
	List *lines =
		list_make3(http_header("host", signing->host),
				   http_header(psprintf("%scontent-sha256", prefix), signing->payload_hash),
				   http_header(psprintf("%sdate", prefix), timestamp));

	if (signing->signer.session_token == NULL)
		return lines;
	return lappend(lines, http_header("x-amz-security-token", signing->signer.session_token));
}

static List *
sigv4_sign(const HttpRequest *request)
{
	const Signing *signing = request->sign_arg;
	const AwsSigner *signer = &signing->signer;
	const Dialect *dialect = signing->dialect;
	const char *timestamp = http_time_text("%Y%m%dT%H%M%SZ");
	const char *date = pnstrdup(timestamp, DATE_LENGTH);
	const char *scope =
		psprintf("%s/%s/%s/%s", date, signer->region, signer->service, dialect->terminator);
	List *lines = signing_headers(signing, timestamp);
	List *headers = list_concat(header_lines_split(lines, ""),
								header_lines_split(request->headers, dialect->header_prefix));
	const char *names = "";
	const char *text = signing->target;
	ListCell *cell;

	if (request->content_type != NULL)
		headers = lappend(headers, name_value("content-type", request->content_type));
	foreach (cell, name_values_sort(headers))
	{
		const NameValue *header = lfirst(cell);

		names = psprintf("%s%s%s", names, names[0] != '\0' ? ";" : "", header->name);
		text = psprintf("%s%s:%s\n", text, header->name, header->value);
	}
	text = psprintf("%s\n%s\n%s", text, names, signing->payload_hash);
	text = psprintf("%s-HMAC-SHA256\n%s\n%s\n%s", dialect->name, timestamp, scope,
					hex_of(sha256(bytes_of_string(text))));
	text =
		psprintf("%s-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s", dialect->name,
				 signer->access_key_id, scope, names, signature_of(signing, date, text));
	return lappend(lines, http_header("Authorization", text));
}

/* Checked now, so that no error is raised while another request is waited for. */
static const char *
secret_keep(HttpRequest *request, const char *secret)
{
	if (secret == NULL)
		return NULL;
	pfree(http_header("Authorization", secret));
	request->secrets = lappend(request->secrets, pstrdup(secret));
	return llast(request->secrets);
}

void
sigv4_attach(HttpRequest *request, const AwsSigner *signer)
{
	MemoryContext previous = MemoryContextSwitchTo(request->context);
	Signing *signing = palloc(sizeof(Signing));
	AwsSigner *copy = &signing->signer;
	bool is_google = header_lines_split(request->headers, google.header_prefix) != NIL;
	Url url;

	if (!url_parse(request->url, &url))
		elog(ERROR, "cannot sign an invalid URL");
	copy->service = pstrdup(is_google ? "storage" : signer->service);
	copy->region = pstrdup(signer->region);
	copy->access_key_id = secret_keep(request, signer->access_key_id);
	copy->secret_access_key = secret_keep(request, signer->secret_access_key);
	copy->session_token = secret_keep(request, signer->session_token);
	signing->dialect = is_google ? &google : &amazon;
	signing->host = url.host;
	signing->target = psprintf("%s\n%s\n%s\n", http_method_name(request->method),
							   canonical_path(url.path, copy->service), canonical_query(url.query));
	signing->payload_hash = hex_of(sha256(request->body));
	request->sign = sigv4_sign;
	request->sign_arg = signing;
	MemoryContextSwitchTo(previous);
}
