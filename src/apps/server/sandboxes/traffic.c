#include "apps/server/sandboxes/traffic.h"

#include "api/long_lived.h"
#include "apps/server/interpreter/interpreter.h"
#include "apps/server/proxy/inward.h"
#include "apps/server/sandboxes/access.h"

#include <sodium.h>
#include <string.h>

#define PUBLIC_KEY "cordon.allowPublicTraffic"
#define MASK_KEY "cordon.maskRequestHost"
#define PORT_VARIABLE "${PORT}"

enum { NAME_KEY_DIGITS = 32, SUBJECT_SIZE = 32 };

/* Each use has a pass of its own, so that none stands for another. */
static const char *subject_of(const char *use, const char *sandbox_id, char subject[SUBJECT_SIZE])
{
    text_print(subject, SUBJECT_SIZE, "%s/%s", use, sandbox_id);
    return subject;
}

/* The secret label of a sandbox's name. An id is none on the server's own machine, where `ps` shows it. */
static const char *name_key(const struct tenant *owner, const char *sandbox_id, char pass[TENANT_PASS_SIZE])
{
    char subject[SUBJECT_SIZE];
    tenant_make_pass(owner, subject_of("name", sandbox_id, subject), pass);
    return pass + strlen(pass) - NAME_KEY_DIGITS;
}

static bool expand_mask(const char *mask, unsigned port, char out[ENDPOINT_TEXT_SIZE])
{
    const char *variable = strstr(mask, PORT_VARIABLE);
    bool fits = variable ? text_print(out, ENDPOINT_TEXT_SIZE, "%.*s%u%s", (int)(variable - mask), mask, port,
                                      variable + strlen(PORT_VARIABLE))
                         : text_print(out, ENDPOINT_TEXT_SIZE, "%s", mask);
    return fits && out[0] && !out[strspn(out, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]")];
}

int traffic_note(struct request *request, json_t *metadata)
{
    char host[ENDPOINT_TEXT_SIZE];
    const json_t *network = json_object_get(request->body, "network");
    const char *mask = json_member_text(network, "maskRequestHost");
    bool is_public = !json_is_false(json_object_get(network, "allowPublicTraffic"));
    if (mask && !expand_mask(mask, UINT16_MAX, host))
        return fail(&request->error, CORDON_ERROR_INVALID,
                    "maskRequestHost must be a host with an optional port, such as localhost:" PORT_VARIABLE);
    if (json_object_set_new(metadata, PUBLIC_KEY, json_string(is_public ? "true" : "false")) < 0 ||
        (mask && json_object_set_new(metadata, MASK_KEY, json_string(mask)) < 0))
        return fail_memory(&request->error);
    return 0;
}

static const char *setting(const struct request *request, const char *key)
{
    return json_member_text(json_object_get(request->record, "metadata"), key);
}

void traffic_describe_settings(const struct request *request, json_t *network)
{
    json_object_set_new(network, "allowPublicTraffic", json_boolean(text_equal(setting(request, PUBLIC_KEY), "true")));
    if (setting(request, MASK_KEY))
        json_object_set_new(network, "maskRequestHost", json_string(setting(request, MASK_KEY)));
}

const char *traffic_masked_host(const struct request *request, char out[ENDPOINT_TEXT_SIZE])
{
    const char *mask = setting(request, MASK_KEY);
    return mask && expand_mask(mask, request->target.port, out) ? out : NULL;
}

/* The ":PORT" or "" by which a client on loopback reached the server, be it through a tunnel; else NULL. */
static const char *loopback_port(const struct request *request)
{
    static const char *const names[] = { "127.0.0.1", "localhost", "[::1]" };
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    for (size_t i = 0; host && !request->settings->key.size && i < COUNT_OF(names); i++) {
        const char *rest = text_after(host, names[i]);
        if (rest && (!rest[0] || (rest[0] == ':' && !rest[1 + strspn(rest + 1, "0123456789")])))
            return rest;
    }
    return NULL;
}

static json_t *domain_of(const struct request *request)
{
    char pass[TENANT_PASS_SIZE];
    AUTO(tenant_free) struct tenant other = { 0 };
    const char *owner = json_member_text(request->record, "owner");
    const char *port = loopback_port(request);
    if (request->settings->domain)
        return json_string(request->settings->domain);
    if (!port)
        return NULL;
    bool is_anothers =
        owner && !text_equal(owner, request->tenant.owner) && tenant_find_owner(owner, &other, NULL) == 0;
    return json_sprintf("%s.localhost%s",
                        name_key(is_anothers ? &other : &request->tenant, cordon_sandbox_id(request->sandbox), pass),
                        port);
}

void traffic_describe(const struct request *request, json_t *description)
{
    char subject[SUBJECT_SIZE];
    char token[TENANT_PASS_SIZE];
    json_t *domain = domain_of(request);
    tenant_make_pass(&request->tenant, subject_of("traffic", cordon_sandbox_id(request->sandbox), subject), token);
    json_object_set_new(description, "trafficAccessToken", json_string(token));
    if (domain)
        json_object_set_new(description, "domain", domain);
}

static bool shows_pass(struct request *request, const char *header, const char *subject)
{
    const char *pass = request_header(request, header);
    return pass && tenant_find_by_pass(pass, subject, &request->tenant, NULL) == 0;
}

/* That token is given to a site's visitors, so it runs no code. The interpreter's clients show no other when they
 * manage contexts. */
static bool shows_traffic_token(struct request *request)
{
    char subject[SUBJECT_SIZE];
    return (request->target.port != INTERPRETER_PORT || text_after(request->raw_target, "/contexts")) &&
           shows_pass(request, TRAFFIC_TOKEN_HEADER, subject_of("traffic", request->target.sandbox_id, subject));
}

/* Not as X-API-Key, which clients send on to any host that the server inside redirects them to. */
static bool shows_own_token(struct request *request)
{
    const char *secret = access_bearer_token(request);
    if (secret && tenant_find(secret, &request->tenant, NULL) == 0 && access_is_own(request))
        return true;
    tenant_free(&request->tenant);
    return false;
}

/* The code interpreter runs whatever it is sent, and its clients always have a token. */
static bool knows_public_name(struct request *request)
{
    const struct target *target = &request->target;
    char pass[TENANT_PASS_SIZE];
    char domain[HOST_NAME_SIZE];
    if (!target->domain[0] || target->port == INTERPRETER_PORT || !text_equal(setting(request, PUBLIC_KEY), "true") ||
        tenant_find_owner(json_member_text(request->record, "owner"), &request->tenant, NULL) < 0)
        return false;
    bool is_known = request->settings->domain
                        ? target_parse_domain(request->settings->domain, domain) && text_equal(target->domain, domain)
                        : strcspn(target->domain, ".") == NAME_KEY_DIGITS &&
                              sodium_memcmp(target->domain, name_key(&request->tenant, target->sandbox_id, pass),
                                            NAME_KEY_DIGITS) == 0;
    if (!is_known)
        tenant_free(&request->tenant);
    return is_known;
}

int traffic_refuse_missing(struct request *request)
{
    return refuse(request, MHD_HTTP_BAD_GATEWAY, "The sandbox was not found");
}

int traffic_admit(struct request *request)
{
    const char *id = request->target.sandbox_id;
    if (!id[0])
        return traffic_refuse_missing(request);
    if (!(request->record = long_lived_find_live(id, &request->error)))
        return request->error.code == CORDON_ERROR_NOT_FOUND
                   ? traffic_refuse_missing(request)
                   : refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server cannot read its records");
    if (!shows_traffic_token(request) && !shows_pass(request, "X-Access-Token", id) && !shows_own_token(request) &&
        !knows_public_name(request))
        return refuse(request, MHD_HTTP_FORBIDDEN,
                      request->target.port == INTERPRETER_PORT
                          ? "the sandbox's access token is needed, in the header X-Access-Token"
                          : "the sandbox's traffic access token is needed, in the header " TRAFFIC_TOKEN_HEADER);
    if (!(request->sandbox = cordon_sandbox_open(id, &request->error)))
        return request_failed(request);
    return cordon_sandbox_set_actor(request->sandbox, request->tenant.actor, &request->error);
}
