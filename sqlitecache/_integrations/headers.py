"""Which HTTP headers are part of a key. Any that is not named here is: beta flags and routing change the answer."""

import functools
import re
from fnmatch import translate

END_USER_HEADERS = ("anthropic-user-profile-id", "helicone-user-id", "x-litellm-end-user-id", "x-litellm-customer-id")

_UNKEYED = (
    *("accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent", "x-stainless-*"),
    *("idempotency-key", "request-id", "x-request-id", "x-client-request-id", "x-ms-client-request-id"),
    *("x-correlation-id", "x-trace-id", "traceparent", "tracestate", "baggage", "b3", "x-b3-*", "uber-trace-id"),
    *("sentry-trace", "x-datadog-*", "newrelic", "x-cloud-trace-context", "x-amzn-trace-id", "langsmith-trace"),
    *("x-amz-date", "x-amz-security-token", "x-amz-content-sha256"),
    *("helicone-request-id", "helicone-session-*", "helicone-property-*"),
    *("x-portkey-trace-id", "x-portkey-span-*", "x-portkey-parent-span-id"),
    *("x-litellm-trace-id", "x-litellm-session-id", "x-litellm-call-id", "x-litellm-spend-logs-metadata"),
)
_CREDENTIALS = ("*authorization", "*api-key", "helicone-auth")
# Load balancers set these, and change them as they please.
_BALANCER_COOKIES = re.compile(r"__cf\w+|_cfuvid|AWSALB.*|AWSELB\w*|ARRAffinity\w*|ApplicationGatewayAffinity\w*|GCLB")


@functools.lru_cache
def unkeyed_headers(ignored: tuple[str, ...], *, has_account: bool) -> re.Pattern[str]:
    """Return what matches the names that are left out. A named account takes the place of the credentials."""
    names = (*_UNKEYED, *ignored, *(_CREDENTIALS if has_account else ()))
    return re.compile("|".join(map(translate, names)), re.IGNORECASE)


def is_a_balancers(cookie_name: str) -> bool:
    return bool(_BALANCER_COOKIES.fullmatch(cookie_name))
