#include "plan/registries/hosts.h"

#include "plan/secret_text.h"

#include <ctype.h>
#include <string.h>

/* SCHEME://[USER[:PASSWORD]@]HOST[:PORT][/PATH] */
struct url {
    const char *user; /* the same as `host` if there is none */
    const char *host, *path;
};

/* A password that was written without escapes may hold any of "/?#". Where what precedes that character is no host, the
 * credentials are taken to reach to the last '@', so that they are never mistaken for a path. */
static bool split(const char *text, struct url *url)
{
    const char *separator = strstr(text, "://");
    if (!separator)
        return false;
    url->host = url->user = separator + strlen("://");
    const char *end = url->user + strcspn(url->user, "/?#");
    const char *colon = memchr(url->user, ':', (size_t)(end - url->user));
    if (colon && url->user[0] != '[' && !memchr(colon, '@', (size_t)(end - colon)) &&
        colon + 1 + strspn(colon + 1, "0123456789") != end)
        end += strlen(end);
    for (const char *at = url->user; at < end; at++)
        if (*at == '@')
            url->host = at + 1;
    url->path = url->host + strcspn(url->host, "/?#");
    return true;
}

static bool has_scheme(const char *text, const struct url *url, const char *scheme)
{
    const char *start = url->user - strlen(scheme);
    return (size_t)(url->user - text) >= strlen(scheme) && strncasecmp(start, scheme, strlen(scheme)) == 0 &&
           (start == text || start[-1] == '+');
}

static bool is_http(const char *text, const struct url *url)
{
    return has_scheme(text, url, "http://") || has_scheme(text, url, "https://");
}

bool hosts_parse(const char *text, struct registry_host *host)
{
    char authority[ENDPOINT_TEXT_SIZE];
    struct url url;
    if (!split(text, &url) || !is_http(text, &url) ||
        !text_print(authority, sizeof(authority), "%.*s", (int)(url.path - url.host), url.host) ||
        host_pattern_parse(authority, &host->pattern, NULL) < 0 || host->pattern.kind == HOST_SUFFIX)
        return false;
    host->plain_http = has_scheme(text, &url, "http://");
    if (!host->pattern.port)
        host->pattern.port = host->plain_http ? PORT_HTTP : PORT_HTTPS;
    return true;
}

bool hosts_text_has_credentials(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        if (at[strcspn(at, "@/ \t\n")] == '@')
            return true;
    }
    return false;
}

static const char *format_host(const struct registry_host *host, char out[ENDPOINT_TEXT_SIZE])
{
    char address[ADDRESS_TEXT_SIZE];
    const struct host_pattern *pattern = &host->pattern;
    return endpoint_format(pattern->kind == HOST_NAME ? pattern->name : address_format(&pattern->range.first, address),
                           pattern->port, out);
}

bool hosts_contain(const struct reader *reader, const struct registry_host *host)
{
    char wanted[ENDPOINT_TEXT_SIZE];
    char other[ENDPOINT_TEXT_SIZE];
    format_host(host, wanted);
    for (size_t i = 0; i < reader->host_count; i++)
        if (reader->hosts[i].plain_http == host->plain_http &&
            text_equal(format_host(&reader->hosts[i], other), wanted))
            return true;
    return false;
}

static bool is_localhost(const struct host_pattern *pattern)
{
    if (pattern->kind == HOST_NAME)
        return text_equal(pattern->name, "localhost");
    return address_equal(&pattern->range.first, &address_loopback_ipv4) ||
           address_equal(&pattern->range.first, &address_loopback_ipv6);
}

/* A plan may be made a second time, from the policy that the first has added to. */
static void add_rule(struct reader *reader, const char *key, const struct strings *present, const char *value)
{
    if (reader->status == 0 && !strings_contain(present, value))
        reader->status = cordon_policy_set(reader->planner->plan->policy, key, value, reader->error);
}

static void report(struct reader *reader, const char *host, const char *source)
{
    struct plan *plan = reader->planner->plan;
    if (!plan->registries)
        plan->registries = json_array();
    json_t *row =
        json_pack("{ss ss so sb}", "tool", reader->tool, "host", host, "source", json_text(source), "token", 0);
    reader->texts.failed |= json_array_append_new(plan->registries, row) < 0;
}

static void allow(struct reader *reader, const struct registry_host *host, const char *source, bool is_users)
{
    const cordon_policy *policy = reader->planner->policy;
    const struct host_pattern *pattern = &host->pattern;
    char text[ENDPOINT_TEXT_SIZE];
    if (hosts_contain(reader, host) || (!is_users && (pattern->kind == HOST_RANGE || is_localhost(pattern))))
        return;
    struct registry_host *added = array_append(&reader->hosts, &reader->host_count, sizeof(*added));
    reader->texts.failed |= !added;
    if (added)
        *added = *host;
    report(reader, format_host(host, text), source);
    if (is_localhost(pattern)) {
        add_rule(reader, "host_port", &policy->host_port, reader_format(reader, "%u", pattern->port));
        return;
    }
    add_rule(reader, "allow_host", &policy->allow_host, text);
    if (is_users && pattern->kind == HOST_NAME)
        add_rule(reader, "resolve", &policy->resolve, reader_format(reader, "%s=" RESOLVE_PRIVATE, pattern->name));
}

void hosts_allow_reported(struct reader *reader, const char *url, const char *source)
{
    struct registry_host host;
    if (hosts_parse(url, &host))
        allow(reader, &host, source, false);
}

void hosts_allow_domain(struct reader *reader, const char *domain, const char *source)
{
    const char *rule = reader_format(reader, "*.%s:%d", domain, PORT_HTTPS);
    report(reader, rule, source);
    add_rule(reader, "allow_host", &reader->planner->policy->allow_host, rule);
}

void hosts_believe(struct reader *reader, const char *authorities)
{
    struct secret_list *secrets = &reader->planner->plan->secrets;
    char text[ENDPOINT_TEXT_SIZE];
    if (secrets->server_trust_count == SERVER_TRUST_MAX_COUNT)
        return;
    struct server_trust *trust = &secrets->server_trust[secrets->server_trust_count++];
    trust->authorities = strdup(authorities);
    for (size_t i = 0; i < reader->host_count; i++)
        strings_add(&trust->servers, format_host(&reader->hosts[i], text));
    reader->texts.failed |= !trust->authorities || trust->servers.failed;
}

static void report_token(struct reader *reader, const struct registry_host *host)
{
    char text[ENDPOINT_TEXT_SIZE];
    size_t index;
    json_t *row;
    format_host(host, text);
    json_array_foreach (reader->planner->plan->registries, index, row)
        if (text_equal(json_member_text(row, "tool"), reader->tool) && text_equal(json_member_text(row, "host"), text))
            json_object_set_new(row, "token", json_true());
}

const char *hosts_add_token(struct reader *reader, const struct registry_host *host, const char *token)
{
    char text[ENDPOINT_TEXT_SIZE];
    cordon_error cause;
    const char *name = reader_format(reader, "%s-token", reader->tool);
    const char *placeholder =
        secret_list_add(&reader->planner->plan->secrets, name, token, &host->pattern, host->plain_http, &cause);
    if (!placeholder)
        reader_fail(reader, cause.code, "for %s: %s", format_host(host, text), cause.message);
    report_token(reader, host);
    return placeholder ? placeholder : "";
}

static const char *decode(struct reader *reader, const char *at, const char *end)
{
    struct buffer text = { 0 };
    for (; at < end; at++) {
        bool is_escape = *at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        buffer_put_u8(&text, is_escape ? (uint8_t)strtoul((char[]){ at[1], at[2], '\0' }, NULL, 16) : (uint8_t)*at);
        at += is_escape ? 2 : 0;
    }
    return reader_take(reader, &text);
}

/* Some registries take the token as the user's name, with no password or a fixed one. */
static const char *replace_credentials(struct reader *reader, const struct url *url, const struct registry_host *host)
{
    const char *end = url->host - 1;
    const char *colon = memchr(url->user, ':', (size_t)(end - url->user));
    const char *user = reader_format(reader, "%.*s", (int)((colon ? colon : end) - url->user), url->user);
    const char *password = colon ? decode(reader, colon + 1, end) : "";
    bool is_token = password[0] ? secret_text_is_suspect(user) : strlen(user) >= SECRET_MIN_BYTES;
    if (is_token)
        user = hosts_add_token(reader, host, decode(reader, user, user + strlen(user)));
    if (password[0] && (!is_token || strlen(password) >= SECRET_MIN_BYTES))
        password = hosts_add_token(reader, host, password);
    else if (password[0])
        password = reader_format(reader, "%.*s", (int)(end - colon - 1), colon + 1);
    return reader_format(reader, "%s%s%s@", user, colon ? ":" : "", password);
}

/* The gate changes only headers, so it could not put such a token back. */
static bool holds_secret(struct reader *reader, const char *path)
{
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        const char *value = strchr(*assignment, '=');
        if (value && strlen(value + 1) >= 2 * (size_t)SECRET_MIN_BYTES && strstr(path, value + 1) &&
            secret_text_is_suspect(*assignment))
            return true;
    }
    return secret_text_is_suspect(reader_format(reader, "ssh://host%s", path));
}

static const char *withhold(struct reader *reader, const char *text, const struct tool_setting *setting)
{
    if (reader->allows)
        strings_add_format(&reader->planner->plan->notices,
                           "a registry of %s in %s is left out, since the path of its URL seems to hold a secret; "
                           "--env and --allow-host pass one",
                           reader->tool, setting->source);
    return text_after(text, "sparse+") ? "sparse+" URL_OF_WITHHELD : URL_OF_WITHHELD;
}

const char *hosts_use(struct reader *reader, const char *text, const struct tool_setting *setting)
{
    struct url url;
    struct registry_host host;
    const char *credentials = "";
    bool allows = reader->allows && !setting->is_foreign;
    if (!split(text, &url))
        return secret_text_is_suspect(text) || (strchr(text, ':') && strchr(strchr(text, ':'), '@')) ? URL_OF_WITHHELD
                                                                                                     : text;
    if (!is_http(text, &url))
        return secret_text_has_url_password(text) ? withhold(reader, text, setting) : text;
    if (holds_secret(reader, url.path))
        return withhold(reader, text, setting);
    if (allows && hosts_parse(text, &host)) {
        allow(reader, &host, setting->source, true);
        if (url.host != url.user)
            credentials = replace_credentials(reader, &url, &host);
    } else if (allows) {
        reader_fail(reader, CORDON_ERROR_INVALID, "a URL in %s has no valid host and port", setting->source);
    }
    return reader_format(reader, "%.*s%s%s", (int)(url.user - text), text, credentials, url.host);
}

const char *hosts_use_list(struct reader *reader, const char *separators, const struct tool_setting *setting)
{
    struct buffer list = { 0 };
    for (const char *at = setting->value; *at;) {
        size_t length = strcspn(at, separators);
        if (length)
            buffer_add_text(&list, hosts_use(reader, reader_format(reader, "%.*s", (int)length, at), setting));
        if (at[length])
            buffer_put_u8(&list, isspace((unsigned char)at[length]) ? ' ' : (uint8_t)at[length]);
        at += length + (at[length] != '\0');
    }
    return reader_take(reader, &list);
}
