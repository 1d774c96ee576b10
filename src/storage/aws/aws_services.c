/*
 * aws_services.c
 *		Temporary AWS keys from STS, from a container's agent and from the instance (IMDSv2).
 */
#include "postgres.h"

#include "storage/aws/aws_ambient.h"
#include "storage/aws/aws_credentials.h"
#include "storage/http/url.h"
#include "storage/object/object_store.h"

#define MAX_KEYS_REPLY ((size_t) 1024 * 1024)

#define CONTAINER_ORIGIN "http://169.254.170.2"
#define INSTANCE_ORIGIN "http://169.254.169.254"
#define INSTANCE_ORIGIN_IPV6 "http://[fd00:ec2::254]"
#define INSTANCE_ROLES_PATH "/latest/meta-data/iam/security-credentials/"
#define INSTANCE_HINT                                                                              \
	"No other ambient credentials were found.  The instance needs a role and, for a container, a " \
	"hop limit of 2."

static HttpRequest *
request_create(const char *url, const char *source)
{
	HttpRequest *request = http_create(HTTP_PEER_STORAGE);
	Url parts;

	if (!url_parse(url, &parts))
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("the server's environment does not give a valid URL for %s", source));
	request->url = url;
	request->subject = psprintf("obtain AWS credentials from %s", source);
	request->max_body = MAX_KEYS_REPLY;
	return request;
}

/* A body that is not understood may hold keys, so it is never shown. */
static AwsKeys
keys_receive(HttpRequest *request, AwsKeys (*parse)(Bytes reply), const char *hint)
{
	const HttpReply *reply = http_wait(request);
	AwsKeys keys = parse(reply->body);
	bool is_outage = reply->status >= 500 || reply->status == HTTP_TOO_MANY_REQUESTS ||
					 reply_is_throttled(reply);

	if (reply->status != HTTP_OK || keys.access_key_id == NULL || keys.secret_access_key == NULL)
		http_refuse(request,
					is_outage ? ERRCODE_CONNECTION_FAILURE
							  : ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION,
					either(keys.error, "the reply holds no keys"), hint);
	return keys;
}

static const char *
sts_region(const ServerOptions *server)
{
	const char *region =
		either(aws_environment("AWS_REGION"), aws_environment("AWS_DEFAULT_REGION"));

	return region != NULL && consists_of(region, NAME_CHARACTERS)
			   ? region
			   : either(server->s3_region, AWS_DEFAULT_REGION);
}

static HttpRequest *
sts_request(const ServerOptions *server, const char *action, const char *role,
			const char *session_name, const char *parameters)
{
	const char *endpoint =
		either(aws_environment("AWS_ENDPOINT_URL_STS"), aws_environment("AWS_ENDPOINT_URL"));
	HttpRequest *request =
		request_create(either(endpoint, aws_service_url("sts", sts_region(server))), "STS");

	http_route(request, server);
	request->is_throttled = reply_is_throttled;
	http_set_post(request, HTTP_FORM_TYPE,
				  psprintf("Action=%s&Version=2011-06-15&RoleArn=%s&RoleSessionName=%s%s", action,
						   url_encode(role, ""),
						   url_encode(either(session_name, "iceberg_fdw"), ""), parameters));
	return request;
}

/* The file is read each time, since its token is replaced before it expires. */
AwsKeys
aws_keys_of_web_identity(const ServerOptions *server, const char *role, const char *session_name,
						 const char *token_file)
{
	char *token = aws_read_token_file(token_file);
	HttpRequest *request = sts_request(server, "AssumeRoleWithWebIdentity", role, session_name,
									   psprintf("&WebIdentityToken=%s", url_encode(token, "")));

	request->secrets = list_make1(token);
	return keys_receive(request, aws_keys_parse_sts,
						"Check that the role trusts the issuer and the subject of the token.");
}

AwsKeys
aws_keys_of_role(const ServerOptions *server, const char *role, const char *session_name,
				 const char *external_id, AwsKeys source)
{
	HttpRequest *request = sts_request(
		server, "AssumeRole", role, session_name,
		external_id != NULL ? psprintf("&ExternalId=%s", url_encode(external_id, "")) : "");

	sigv4_attach(request, &(AwsSigner){"sts", sts_region(server), source.access_key_id,
									   source.secret_access_key, source.session_token});
	return keys_receive(request, aws_keys_parse_sts,
						"Check that the role trusts the identity of the source profile.");
}

/* As in AWS's own clients, plain HTTP goes only to this machine or to the agents of ECS and EKS. */
static bool
container_url_is_allowed(const char *text)
{
	static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
										"[fd00:ec2::23]"};
	const char *host;
	Url url;

	if (!url_parse(text, &url))
		return false;
	host = pnstrdup(url.host,
					url.host[0] == '[' ? strcspn(url.host, "]") + 1 : strcspn(url.host, ":"));
	for (size_t i = 0; i < lengthof(hosts); i++)
		if (strcmp(host, hosts[i]) == 0)
			return true;
	return url.is_https ||
		   (strncmp(host, "127.", strlen("127.")) == 0 && consists_of(host, "0123456789."));
}

bool
aws_keys_of_container(AwsKeys *keys)
{
	const char *relative = aws_environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
	const char *url = relative != NULL ? psprintf(CONTAINER_ORIGIN "%s", relative)
									   : aws_environment("AWS_CONTAINER_CREDENTIALS_FULL_URI");
	const char *token_file = aws_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
	const char *token = aws_environment("AWS_CONTAINER_AUTHORIZATION_TOKEN");
	HttpRequest *request;

	if (url == NULL)
		return false;
	if (!container_url_is_allowed(url))
		ereport(
			ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
			errmsg("the server's environment names an unsafe URL for container credentials"),
			errdetail("It must use HTTPS, or lead to this machine or to the agent of ECS or EKS."));
	request = request_create(url, "the container's agent");
	request->proxy = "";
	if (token_file != NULL)
		token = aws_read_token_file(token_file);
	if (token != NULL)
	{
		request->secrets = list_make1(pstrdup(token));
		request->headers = list_make1(http_header("Authorization", token));
	}
	*keys = keys_receive(request, aws_keys_parse_json, "Check the role of the task or the pod.");
	return true;
}

/* Outside EC2 nothing answers, so the wait is short. */
static HttpRequest *
instance_request(const char *path, const char *session)
{
	const char *mode = either(aws_environment("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"), "");
	const char *origin =
		either(aws_environment("AWS_EC2_METADATA_SERVICE_ENDPOINT"),
			   pg_strcasecmp(mode, "ipv6") == 0 ? INSTANCE_ORIGIN_IPV6 : INSTANCE_ORIGIN);
	int length = (int) strlen(origin) - (origin[strlen(origin) - 1] == '/');
	long seconds = strtol(either(aws_environment("AWS_METADATA_SERVICE_TIMEOUT"), ""), NULL, 10);
	HttpRequest *request =
		request_create(psprintf("%.*s%s", length, origin, path), "the instance metadata service");

	request->proxy = "";
	request->time_limit_s = Min(Max(seconds, 1), 3600);
	if (session != NULL)
	{
		request->secrets = list_make1(pstrdup(session));
		request->headers = list_make1(http_header("X-aws-ec2-metadata-token", session));
	}
	return request;
}

/* The first line of a reply. */
static char *
instance_receive_line(HttpRequest *request)
{
	const HttpReply *reply = http_try_wait(request);
	const char *text;

	if (reply == NULL)
		ereport(ERROR, errcode(ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
				errmsg("could not %s: it does not answer", request->subject),
				errhint(INSTANCE_HINT));
	text = (const char *) reply->body.data;
	if (reply->status != HTTP_OK || strcspn(text, "\r\n") == 0)
		http_refuse(request, reply->status < 500 ? ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION : 0,
					"", INSTANCE_HINT);
	return pnstrdup(text, strcspn(text, "\r\n"));
}

bool
aws_keys_of_instance(AwsKeys *keys)
{
	HttpRequest *request;
	const char *session;
	const char *role;

	if (pg_strcasecmp(either(aws_environment("AWS_EC2_METADATA_DISABLED"), ""), "true") == 0)
		return false;
	request = instance_request("/latest/api/token", NULL);
	request->method = HTTP_PUT;
	request->headers = list_make1(http_header("X-aws-ec2-metadata-token-ttl-seconds", "300"));
	session = instance_receive_line(request);
	role = instance_receive_line(instance_request(INSTANCE_ROLES_PATH, session));
	request =
		instance_request(psprintf(INSTANCE_ROLES_PATH "%s", url_encode(role, "+=,@")), session);
	*keys = keys_receive(request, aws_keys_parse_json, INSTANCE_HINT);
	return true;
}
