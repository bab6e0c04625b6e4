/* What /v1 says of the host as a whole: profiles, capabilities, events and receipts. */
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/sandboxes/access.h"
#include "apps/server/sandboxes/redact.h"

#include <string.h>

enum { EVENTS_AT_ONCE = 256 };

static json_t *describe_profile(json_t *profile)
{
    return json_pack("{sO sO sO? sO? sO? sO?}", "id", json_object_get(profile, "id"), "version",
                     json_object_get(profile, "version"), "description", json_object_get(profile, "description"),
                     "policy", redact_policy(json_object_get(profile, "policy")), "inputs",
                     json_object_get(profile, "inputs"), "ttl", json_object_get(profile, "ttl"));
}

int v1_profiles(struct request *request)
{
    AUTO_JSON json_t *profiles = request_parse(request, cordon_profiles(&request->error));
    AUTO_JSON json_t *shown = json_array();
    size_t index;
    json_t *profile;
    if (!profiles)
        return request_failed(request);
    json_array_foreach (profiles, index, profile)
        if (!json_member_text(profile, "error") && tenant_may_use(&request->tenant, json_member_text(profile, "id")) &&
            json_array_append_new(shown, describe_profile(profile)) < 0)
            return fail_memory(&request->error);
    return reply_json(request, MHD_HTTP_OK, json_pack("{si sO}", "schema_version", SCHEMA_VERSION, "profiles", shown));
}

int v1_capabilities(struct request *request)
{
    AUTO_JSON json_t *report = request_parse(request, cordon_doctor(&request->error));
    json_t *providers = json_object_get(report, "providers");
    const struct tenant *tenant = &request->tenant;
    size_t index;
    json_t *provider;
    /* These name the host's sockets and programs, and are for whoever runs `cordon doctor` there. */
    json_array_foreach (providers, index, provider) {
        json_object_del(provider, "reason");
        json_object_del(provider, "remedies");
    }
    return reply_json(request, MHD_HTTP_OK,
                      json_pack("{si ss sO s{ss ss sO sI}}", "schema_version", SCHEMA_VERSION, "version",
                                cordon_version(), "providers", providers, "token", "name", tenant->name, "actor",
                                tenant->actor, "profiles", tenant->profiles, "quota", (json_int_t)tenant->quota));
}

static void drain(int fd)
{
    char bytes[4096];
    while (fd >= 0 && read(fd, bytes, sizeof(bytes)) > 0)
        continue;
}

static int produce_events(struct request *request)
{
    AUTO(strings_free) struct strings filters = { 0 };
    size_t index;
    json_t *event;
    drain(request->watch);
    strings_add_format(&filters, "after=%" JSON_INTEGER_FORMAT, request->last_event);
    strings_add_format(&filters, "limit=%d", EVENTS_AT_ONCE);
    if (request->sandbox)
        strings_add_format(&filters, "sandbox=%s", cordon_sandbox_id(request->sandbox));
    AUTO_JSON json_t *events = access_query(request, cordon_events, &filters);
    if (!events)
        return request_failed(request);
    json_array_foreach (events, index, event) {
        request->last_event = json_integer_value(json_object_get(event, "sequence"));
        if (reply_emit(request,
                       json_pack("{si ss sO}", "schema_version", SCHEMA_VERSION, "type", "event", "event", event)) < 0)
            return request_failed(request);
    }
    request->stream.has_more = json_array_size(events) == EVENTS_AT_ONCE;
    return request->watch < 0 && !request->stream.has_more;
}

int v1_events(struct request *request)
{
    bool follow = false;
    uint64_t after = 0;
    if (request_query_switch(request, "follow", &follow) < 0 ||
        request_query_count(request, "after", 0, INT64_MAX, &after) < 0 ||
        (follow && (request->watch = cordon_events_watch(&request->error)) < 0))
        return request_failed(request);
    request->last_event = (json_int_t)after;
    request->stream.has_more = true;
    request->stream.keepalive = json_pack("{si ss}", "schema_version", SCHEMA_VERSION, "type", "keepalive");
    return reply_stream(request, request->watch, produce_events);
}

int v1_key(struct request *request)
{
    return reply_text(request, MHD_HTTP_OK, "application/x-pem-file", cordon_public_key(&request->error));
}

int v1_verify(struct request *request)
{
    AUTO_FREE char *receipt = json_finish(json_incref(request->body), &request->error);
    char *statement = receipt ? cordon_receipt_verify(receipt, strlen(receipt), NULL, &request->error) : NULL;
    if (!statement && request->error.code != CORDON_ERROR_SYSTEM)
        request->status = MHD_HTTP_BAD_REQUEST;
    return reply_text(request, MHD_HTTP_OK, "application/json", statement);
}
