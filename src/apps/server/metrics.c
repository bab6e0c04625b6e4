#include "apps/server/metrics.h"

#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/sandboxes/access.h"

#include <stdatomic.h>

enum { API_COUNT = 2, STATUS_COUNT = 600 };

static atomic_ulong answers[API_COUNT][STATUS_COUNT];
static atomic_long connections;

void metrics_count_answer(enum dialect dialect, unsigned status)
{
    if (status < STATUS_COUNT)
        answers[dialect >= DIALECT_E2B][status]++;
}

size_t metrics_count_connection(int change)
{
    return (size_t)(atomic_fetch_add(&connections, change) + change);
}

int serve_health(struct request *request)
{
    return reply_json(request, MHD_HTTP_OK, json_pack("{si ss}", "schema_version", SCHEMA_VERSION, "status", "ok"));
}

static void add_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_add_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_answers(struct buffer *out)
{
    static const char *const apis[API_COUNT] = { "native", "e2b" };
    add_heading(out, "cordon_http_requests_total", "counter", "Requests answered since the server started.");
    for (int api = 0; api < API_COUNT; api++)
        for (int status = 0; status < STATUS_COUNT; status++)
            if (answers[api][status])
                buffer_add_format(out, "cordon_http_requests_total{api=\"%s\",code=\"%d\"} %lu\n", apis[api], status,
                                  (unsigned long)answers[api][status]);
}

static void add_sandboxes(struct buffer *out, const json_t *records)
{
    static const char *const states[] = { "requested", "provisioning", "ready",  "active",
                                          "paused",    "expired",      "failed", "destroying" };
    add_heading(out, "cordon_sandboxes", "gauge", "Sandboxes that this token can see, by state.");
    for (size_t state = 0; state < COUNT_OF(states); state++) {
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(records); i++)
            count += text_equal(json_member_text(json_array_get(records, i), "state"), states[state]);
        buffer_add_format(out, "cordon_sandboxes{state=\"%s\"} %zu\n", states[state], count);
    }
}

int serve_metrics(struct request *request)
{
    AUTO(strings_free) struct strings filters = { 0 };
    struct buffer out = { 0 };
    AUTO_JSON json_t *records = access_query(request, cordon_list, &filters);
    if (!records)
        return request_failed(request);
    add_sandboxes(&out, records);
    add_answers(&out);
    add_heading(&out, "cordon_http_connections", "gauge", "Open connections.");
    buffer_add_format(&out, "cordon_http_connections %ld\n", (long)connections);
    return reply_text(request, MHD_HTTP_OK, "text/plain; version=0.0.4", buffer_take(&out));
}
