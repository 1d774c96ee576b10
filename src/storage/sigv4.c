/*
 * sigv4.c
 *		AWS Signature Version 4, on OpenSSL's hashes.
 */
#include "postgres.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <time.h>

#include "utils/builtins.h"

#include "storage/sigv4.h"
#include "storage/url.h"

#define DATE_LENGTH 8

typedef struct Digest
{
	uint8 bytes[SHA256_DIGEST_LENGTH];
} Digest;

static void
digest_check(const uint8 *result)
{
	if (result == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
				errmsg("could not sign a request: OpenSSL failed to compute SHA-256"));
}

static char *
digest_hex(Digest digest)
{
	char *hex = palloc0(2 * sizeof(digest.bytes) + 1);

	hex_encode((const char *) digest.bytes, sizeof(digest.bytes), hex);
	return hex;
}

static char *
sha256_hex(const char *text)
{
	Digest digest;

	digest_check(SHA256((const uint8 *) text, strlen(text), digest.bytes));
	return digest_hex(digest);
}

static Digest
hmac_sha256(const void *key, size_t key_length, const char *text)
{
	Digest digest;

	digest_check(HMAC(EVP_sha256(), key, (int) key_length, (const uint8 *) text, strlen(text),
					  digest.bytes, NULL));
	return digest;
}

static char *
signature_of(const AwsSigner *signer, const char *date, const char *text)
{
	const char *secret = psprintf("AWS4%s", signer->secret_access_key);
	const char *steps[] = {signer->region, signer->service, "aws4_request", text};
	Digest digest = hmac_sha256(secret, strlen(secret), date);

	for (size_t i = 0; i < lengthof(steps); i++)
		digest = hmac_sha256(digest.bytes, sizeof(digest.bytes), steps[i]);
	return digest_hex(digest);
}

static char *
timestamp_now(void)
{
	char text[sizeof("20250131T235959Z")] = "";
	time_t now = time(NULL);
	struct tm fields;

	if (gmtime_r(&now, &fields) == NULL ||
		strftime(text, sizeof(text), "%Y%m%dT%H%M%SZ", &fields) == 0)
		elog(ERROR, "the system's clock is out of range");
	return pstrdup(text);
}

/* The headers to sign, in order, as the canonical request lists them and as they are sent. */
typedef struct SignedHeaders
{
	const char *names;
	const char *canonical;
	List *lines;
} SignedHeaders;

static void
signed_headers_add(SignedHeaders *headers, const char *name, const char *value)
{
	headers->names = psprintf("%s%s%s", headers->names, headers->lines != NIL ? ";" : "", name);
	headers->canonical = psprintf("%s%s:%s\n", headers->canonical, name, value);
	headers->lines = lappend(headers->lines, http_header(name, value));
}

static List *
sigv4_sign(const HttpRequest *request)
{
	const AwsSigner *signer = request->sign_arg;
	const char *timestamp = timestamp_now();
	const char *date = pnstrdup(timestamp, DATE_LENGTH);
	const char *scope = psprintf("%s/%s/%s/aws4_request", date, signer->region, signer->service);
	const char *payload = sha256_hex("");
	SignedHeaders headers = {"", "", NIL};
	const char *text;
	Url url;

	if (!url_parse(request->url, &url))
		elog(ERROR, "cannot sign an invalid URL");
	signed_headers_add(&headers, "host", url.host);
	signed_headers_add(&headers, "x-amz-content-sha256", payload);
	signed_headers_add(&headers, "x-amz-date", timestamp);
	if (signer->session_token != NULL)
		signed_headers_add(&headers, "x-amz-security-token", signer->session_token);

	text = psprintf("GET\n%s\n%s\n%s\n%s\n%s", url.path, url.query, headers.canonical,
					headers.names, payload);
	text = psprintf("AWS4-HMAC-SHA256\n%s\n%s\n%s", timestamp, scope, sha256_hex(text));
	text = psprintf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
					signer->access_key_id, scope, headers.names, signature_of(signer, date, text));
	return lappend(headers.lines, http_header("Authorization", text));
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
	AwsSigner *copy = palloc(sizeof(AwsSigner));

	copy->service = pstrdup(signer->service);
	copy->region = pstrdup(signer->region);
	copy->access_key_id = secret_keep(request, signer->access_key_id);
	copy->secret_access_key = secret_keep(request, signer->secret_access_key);
	copy->session_token = secret_keep(request, signer->session_token);
	request->sign = sigv4_sign;
	request->sign_arg = copy;
	MemoryContextSwitchTo(previous);
}
