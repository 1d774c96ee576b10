"""The replies of OAuth2 servers and of AWS's services, a profile file and a Google key."""

import json
from collections.abc import Iterator

EXPIRY = "2025-01-31T23:59:59Z"

DOCUMENTS = [
    {"access_token": "a", "token_type": "Bearer", "expires_in": 3599},
    {"access_token": "a", "expires_in": "60"},
    {"error": "invalid_client", "error_description": "d"},
    {"error": {"message": "m"}},
    {"AccessKeyId": "a", "SecretAccessKey": "s", "Token": "t", "Expiration": EXPIRY},
    {"Code": "c", "Message": "m"},
    {"code": "c", "message": "m"},
    {"client_email": "e", "private_key": "k\n", "private_key_id": "i", "token_uri": "u"},
]

STS = f"""<R><Result><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
<SessionToken>t</SessionToken><Expiration>{EXPIRY}</Expiration></Credentials></Result></R>"""

PROFILES = """# comment
[default]
aws_access_key_id = a ; comment\r
s3 =
  aws_access_key_id = nested
[ profile  lake ]
AWS_ACCESS_KEY_ID=b
[lake]
"""


def seeds() -> Iterator[bytes]:
    for text in [*map(json.dumps, DOCUMENTS), STS, PROFILES]:
        yield text.encode()
    yield b"<ErrorResponse><Error><Code>A</Code><Message>m</Message></Error></ErrorResponse>"
