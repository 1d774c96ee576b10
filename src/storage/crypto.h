/*
 * crypto.h
 *		The hashes, signatures and encodings that stores ask for.  All results are palloc'd.
 */
#ifndef ICE_CRYPTO_H
#define ICE_CRYPTO_H

#include "base/bytes.h"

extern Bytes sha256(Bytes bytes);
extern Bytes hmac_sha256(Bytes key, const char *text);

/* RSASSA-PKCS1-v1_5 over SHA-256.  False unless `pem` is an RSA key without a password. */
extern bool rsa_sign_sha256(const char *pem, const char *text, Bytes *signature);

extern char *hex_of(Bytes bytes);
extern char *base64_of(Bytes bytes);

/* With `-` and `_`, and without padding. */
extern char *base64url_of(Bytes bytes);

/* False if the text is not base64. */
extern bool base64_parse(const char *text, Bytes *bytes);

#endif
