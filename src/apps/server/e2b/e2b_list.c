/* Sandboxes as E2B describes and lists them. */
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/sandboxes/access.h"
#include "apps/server/sandboxes/e2b.h"
#include "base/units.h"
#include "os/clock.h"

#include <string.h>

enum { PAGE_MAX = 100, ID_MAX_BYTES = 64, KEY_SIZE = TIMESTAMP_SIZE + ID_MAX_BYTES };

static void unescape(char *text)
{
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    /* Clients escape each key and value, and then again as they join them. */
    mhd.http_unescape(text);
    mhd.http_unescape(text);
}

/* KEY=VALUE&KEY=VALUE */
static int add_metadata_filter(const char *query, struct strings *filters, cordon_error *error)
{
    AUTO_FREE char *copy = strdup(query);
    AUTO_JSON json_t *wanted = json_object();
    if (!copy || !wanted)
        return fail_memory(error);
    for (char *rest = copy, *value; query[0] && (value = strsep(&rest, "&"));) {
        char *key = strsep(&value, "=");
        if (value) {
            unescape(key);
            unescape(value);
        }
        if (!value || json_object_set_new(wanted, key, json_string(value)) < 0)
            return fail(error, CORDON_ERROR_INVALID, "'metadata' must be KEY=VALUE pairs in UTF-8, joined by '&'");
    }
    AUTO_FREE char *text = json_finish(json_incref(wanted), error);
    if (text)
        strings_add_format(filters, "metadata=%s", text);
    return text ? 0 : -CORDON_ERROR_SYSTEM;
}

struct page {
    bool ascending, wants_running, wants_paused;
    uint64_t limit;
    const char *template, *after_key;
    char started_after[TIMESTAMP_SIZE]; /* or empty */
};

/* A list, separated by commas. The first API lists only those that run. */
static int read_states(struct request *request, struct page *page)
{
    const char *states = request_query(request, "state");
    page->wants_running = !states;
    page->wants_paused = !states && text_after(request->route->pattern, "/v2/");
    for (const char *rest = states; rest; rest = rest[0] ? rest + 1 : NULL) {
        const char *after_running = text_after(rest, "running");
        rest = after_running ? after_running : text_after(rest, "paused");
        if (!rest || (rest[0] && rest[0] != ','))
            return fail(&request->error, CORDON_ERROR_INVALID, "'state' must be running, paused or both");
        page->wants_running |= after_running != NULL;
        page->wants_paused |= !after_running;
    }
    return 0;
}

static int read_page(struct request *request, struct page *page)
{
    const char *order = request_query(request, "order");
    *page = (struct page){
        .ascending = text_equal(order, "asc"),
        .limit = PAGE_MAX,
        .template = request_query(request, "template"),
        .after_key = request_query(request, "nextToken"),
    };
    if (order && !page->ascending && !text_equal(order, "desc"))
        return fail(&request->error, CORDON_ERROR_INVALID, "'order' must be asc or desc");
    if (read_states(request, page) < 0)
        return request_failed(request);
    const char *started_after = request_query(request, "startedAfter");
    int64_t started_ms = timestamp_parse(started_after);
    if (started_after && started_ms < 0)
        return fail(&request->error, CORDON_ERROR_INVALID, "'startedAfter' must be like 2030-01-31T23:59:59.000Z");
    if (started_after)
        timestamp_format(started_ms, page->started_after);
    return request_query_count(request, "limit", 1, PAGE_MAX, &page->limit);
}

/* A place in the order that stays good when the sandbox there has gone. */
struct place {
    char key[KEY_SIZE];
    const json_t *record;
};

static int compare_places(const void *a, const void *b)
{
    return strcmp(((const struct place *)a)->key, ((const struct place *)b)->key);
}

static bool is_wanted(const struct page *page, const json_t *record, const struct place *place)
{
    int order = page->after_key ? strcmp(place->key, page->after_key) : 0;
    bool wants_state = text_equal(e2b_state(record), "paused") ? page->wants_paused : page->wants_running;
    return wants_state && (!page->after_key || (page->ascending ? order > 0 : order < 0)) &&
           (!page->template || text_equal(page->template, e2b_template_of(record))) &&
           strcmp(place->key, page->started_after) >= 0;
}

static size_t find_places(const struct page *page, const json_t *records, struct place *places)
{
    size_t count = 0;
    size_t index;
    json_t *record;
    json_array_foreach (records, index, record) {
        struct place *place = &places[count];
        place->record = record;
        text_print(place->key, sizeof(place->key), "%s%s", json_member_text(record, "created_at"),
                   json_member_text(record, "id"));
        count += is_wanted(page, record, place);
    }
    qsort(places, count, sizeof(*places), compare_places);
    return count;
}

static int reply_page(struct request *request, const struct page *page, const json_t *records)
{
    AUTO_FREE struct place *places = calloc(json_array_size(records) + 1, sizeof(*places));
    AUTO_JSON json_t *listed = json_array();
    const struct place *last = NULL;
    if (!places)
        return fail_memory(&request->error);
    size_t count = find_places(page, records, places);
    for (size_t i = 0; i < count && i < page->limit; i++) {
        last = &places[page->ascending ? i : count - 1 - i];
        if (json_array_append_new(listed, e2b_describe(last->record)) < 0)
            return reply_json(request, MHD_HTTP_OK, NULL);
    }
    int status = reply_json(request, MHD_HTTP_OK, take_pointer(&listed));
    if (status == 0 && last && count > page->limit)
        mhd.add_response_header(request->response, "X-Next-Token", last->key);
    return status;
}

int e2b_list(struct request *request)
{
    AUTO(strings_free) struct strings filters = { 0 };
    const char *metadata = request_query(request, "metadata");
    struct page page;
    strings_add(&filters, "state=ready");
    strings_add(&filters, "state=active");
    strings_add(&filters, "state=paused");
    if (read_page(request, &page) < 0 || (metadata && add_metadata_filter(metadata, &filters, &request->error) < 0))
        return request_failed(request);
    AUTO_JSON json_t *records = access_query(request, cordon_list, &filters);
    return records ? reply_page(request, &page, records) : request_failed(request);
}
