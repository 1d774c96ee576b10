/*
 * crypto.c
 *		crypto.h, on OpenSSL.  No error is raised while one of its objects exists.
 */
#include "postgres.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "common/base64.h"
#include "utils/builtins.h"

#include "storage/crypto.h"

/* That of a key of 16384 bits. */
#define MAX_RSA_SIGNATURE 2048

static Bytes
digest_checked(const uint8 *digest)
{
	if (digest == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
				errmsg("could not sign a request: OpenSSL failed to compute SHA-256"));
	return bytes_make(digest, SHA256_DIGEST_LENGTH);
}

Bytes
sha256(Bytes bytes)
{
	const uint8 *data = bytes.length > 0 ? bytes.data : (const uint8 *) "";

	return digest_checked(SHA256(data, bytes.length, palloc(SHA256_DIGEST_LENGTH)));
}

Bytes
hmac_sha256(Bytes key, const char *text)
{
	return digest_checked(HMAC(EVP_sha256(), key.data, (int) key.length, (const uint8 *) text,
							   strlen(text), palloc(SHA256_DIGEST_LENGTH), NULL));
}

/* Without this, OpenSSL would ask the terminal. */
static int
refuse_password(char *buffer, int size, int is_writing, void *arg)
{
	return -1;
}

bool
rsa_sign_sha256(const char *pem, const char *text, Bytes *signature)
{
	uint8 *data = palloc(MAX_RSA_SIGNATURE);
	size_t length = MAX_RSA_SIGNATURE;
	BIO *input = BIO_new_mem_buf(pem, -1);
	EVP_PKEY *key = input ? PEM_read_bio_PrivateKey(input, NULL, refuse_password, NULL) : NULL;
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	bool is_signed =
		key != NULL && context != NULL && EVP_PKEY_base_id(key) == EVP_PKEY_RSA &&
		EVP_PKEY_size(key) <= MAX_RSA_SIGNATURE &&
		EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
		EVP_DigestSign(context, data, &length, (const uint8 *) text, strlen(text)) == 1;

	EVP_MD_CTX_free(context);
	EVP_PKEY_free(key);
	BIO_free(input);

	/* The server's own use of TLS must not find our errors in the queue. */
	ERR_clear_error();
	*signature = bytes_make(data, length);
	return is_signed;
}

char *
hex_of(Bytes bytes)
{
	char *hex = palloc0(2 * bytes.length + 1);

	hex_encode((const char *) bytes.data, bytes.length, hex);
	return hex;
}

char *
base64_of(Bytes bytes)
{
	int room = pg_b64_enc_len((int) bytes.length);
	char *text = palloc0(room + 1);

	if (pg_b64_encode((const void *) bytes.data, (int) bytes.length, text, room) < 0)
		elog(ERROR, "could not encode in base64");
	return text;
}

char *
base64url_of(Bytes bytes)
{
	char *text = base64_of(bytes);

	text[strcspn(text, "=")] = '\0';
	for (char *c = text; *c != '\0'; c++)
		if (*c == '+' || *c == '/')
			*c = *c == '+' ? '-' : '_';
	return text;
}

bool
base64_parse(const char *text, Bytes *bytes)
{
	int room = pg_b64_dec_len((int) strlen(text));
	void *data = palloc(room);
	int length = pg_b64_decode(text, (int) strlen(text), data, room);

	*bytes = bytes_make(data, Max(length, 0));
	return length >= 0;
}
