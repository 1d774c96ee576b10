"""A listing of each protocol, the stores' errors, and the forms of a time."""

from collections.abc import Iterator

TIMES = ["2025-01-31T23:59:59.123Z", "2025-01-31T23:59:59+00:00", "Sun, 06 Nov 1994 08:49:37 GMT"]

S3_LISTING = f"""<ListBucketResult xmlns="x"><Prefix>t/</Prefix><IsTruncated>true</IsTruncated>
<NextContinuationToken>a=</NextContinuationToken>
<Contents><Key>t/a&amp;b</Key><LastModified>{TIMES[0]}</LastModified><ETag>&quot;1&lt;</ETag>
<Size>12</Size></Contents><CommonPrefixes><Prefix>t/d/</Prefix></CommonPrefixes></ListBucketResult>"""

AZURE_LISTING = f"""\ufeff<?xml version="1.0" encoding="utf-8"?><EnumerationResults><Blobs>
<Blob><Name>t/a</Name><Properties><Last-Modified>{TIMES[2]}</Last-Modified><Etag>0x8</Etag>
<Content-Length>12</Content-Length><ResourceType>directory</ResourceType></Properties></Blob>
<Blob><Name>t/b</Name><Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob>
<BlobPrefix><Name>t/d/</Name></BlobPrefix></Blobs><NextMarker>2!a</NextMarker></EnumerationResults>"""

OTHERS = [
    "<Error><Code>A</Code><Message>m</Message><Region>r</Region><Details>d</Details></Error>",
    "<ErrorResponse><Error><Code>A</Code><Message><![CDATA[m]]></Message></Error></ErrorResponse>",
    "<InitiateMultipartUploadResult><UploadId>a</UploadId><b/></InitiateMultipartUploadResult>",
    '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>',
]


def seeds() -> Iterator[bytes]:
    for text in [S3_LISTING, AZURE_LISTING, *OTHERS, *TIMES]:
        yield text.encode()
