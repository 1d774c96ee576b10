"""AWS signatures by botocore: checking those that a proxy receives, and making some for S3."""

import hashlib
import re

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials as BotoCredentials

from support.minio import Credentials
from support.proxy import Request

AUTHORIZATION = (
    r"AWS4-HMAC-SHA256 Credential=(.+?)/\d+/(.+?)/(.+?)/.* SignedHeaders=(.+), Sig.*=(.+)"
)


def _for_botocore(keys: Credentials) -> BotoCredentials:
    return BotoCredentials(keys.access_key, keys.secret_key, keys.session_token)


def signature_fault(request: Request, keys: Credentials, service: str, region: str) -> str | None:
    """The type of error with which AWS would refuse the request, or None."""
    parts = re.fullmatch(AUTHORIZATION, request.headers.get("authorization", ""))
    if not parts:
        return "MissingAuthenticationTokenException"
    token = request.headers.get("x-amz-security-token")
    if (parts[1], token) != (keys.access_key, keys.session_token):
        return "UnrecognizedClientException"
    names = parts[4].split(";")
    url = f"http://{request.headers['host']}{request.target}"
    again = AWSRequest(request.method, url, {n: request.headers[n] for n in names}, request.body)
    again.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(_for_botocore(keys), service, region)
    text = signer.string_to_sign(again, signer.canonical_request(again))
    digest = hashlib.sha256(request.body).hexdigest()
    is_sound = (
        signer.signature(text, again) == parts[5]
        and request.headers.get("x-amz-content-sha256", digest) == digest
        and all(name in names for name in request.headers if name.startswith("x-amz-"))
    )
    return None if is_sound else "InvalidSignatureException"


def sign_for_s3(
    keys: Credentials, region: str, method: str, url: str, headers: dict[str, str]
) -> dict[str, str]:
    """The headers with a signature that, like a catalog's, does not cover the body."""
    request = AWSRequest(method, url, headers)
    signer = S3SigV4Auth(_for_botocore(keys), "s3", region)
    signer._should_sha256_sign_payload = lambda _: False
    signer.add_auth(request)
    return dict(request.headers.items())
