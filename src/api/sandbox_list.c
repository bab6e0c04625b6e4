/* The records and events of all sandboxes. */
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "client/recover.h"
#include "fleet/remote/remote.h"
#include "store/store.h"
#include "workspace/stage/stage.h"

#include <strings.h>

static int fail_filter(const char *filter, const char *known, cordon_error *error)
{
    return fail(error, CORDON_ERROR_INVALID, "'%.80s' is not a filter: use NAME=VALUE with %s", filter, known);
}

static int read_limit(const char *text, uint64_t *limit, cordon_error *error)
{
    if (parse_count(text, limit, NULL) < 0 || *limit == 0 || *limit > INT32_MAX)
        return fail(error, CORDON_ERROR_INVALID, "the limit '%.40s' is not a count above zero", text);
    return 0;
}

static int read_state(const char *name, unsigned *states, cordon_error *error)
{
    for (int state = 0; state < STATE_COUNT; state++)
        if (strcasecmp(name, state_names[state]) == 0) {
            *states |= 1U << state;
            return 0;
        }
    return fail(error, CORDON_ERROR_INVALID,
                "'%.40s' is not a state: use requested, provisioning, ready, active, paused, expired, failed, "
                "destroying or destroyed",
                name);
}

static int read_record_filter(const char *text, struct record_filter *filter, cordon_error *error)
{
    const char *value;
    if ((value = text_after(text, "state=")))
        return read_state(value, &filter->states, error);
    if ((value = text_after(text, "limit=")))
        return read_limit(value, &filter->limit, error);
    if ((value = text_after(text, "owner=")))
        filter->owner = value;
    else if ((value = text_after(text, "metadata=")))
        filter->metadata = value;
    else if ((value = text_after(text, "after=")))
        filter->after = value;
    else if (text_equal(text, "all=true") || text_equal(text, "all=false"))
        filter->all = text_equal(text, "all=true");
    else if (text_equal(text, "one_shot=false"))
        filter->without_runs = true;
    else
        return fail_filter(text, "all (true or false), one_shot (false), state, owner, metadata, after or limit",
                           error);
    return 0;
}

static int read_event_filter(const char *text, struct event_filter *filter, cordon_error *error)
{
    const char *value;
    if ((value = text_after(text, "limit=")))
        return read_limit(value, &filter->limit, error);
    if ((value = text_after(text, "after=")))
        return parse_count(value, &filter->after, error);
    if ((value = text_after(text, "owner=")))
        filter->owner = value;
    else if ((value = text_after(text, "sandbox=")))
        filter->id = value;
    else if (text_equal(text, "one_shot=false"))
        filter->without_runs = true;
    else
        return fail_filter(text, "sandbox, one_shot (false), owner, after or limit", error);
    return 0;
}

char *cordon_list(const char *const *filters, cordon_error *error)
{
    struct record_filter filter = { 0 };
    for (; filters && *filters; filters++)
        if (read_record_filter(*filters, &filter, error) < 0)
            return NULL;
    stage_sweep();
    recover_records();
    remote_refresh(NULL, NULL);
    AUTO_STORE struct store *store = store_open(error);
    json_t *records = store ? store_list(store, &filter, error) : NULL;
    return records ? json_finish(records, error) : NULL;
}

char *cordon_events(const char *const *filters, cordon_error *error)
{
    struct event_filter filter = { 0 };
    AUTO(record_free) struct record record = { 0 };
    for (; filters && *filters; filters++)
        if (read_event_filter(*filters, &filter, error) < 0)
            return NULL;
    remote_refresh(filter.id, NULL);
    AUTO_STORE struct store *store = store_open(error);
    if (!store || (filter.id && store_find(store, filter.id, &record, error) < 0))
        return NULL;
    if (filter.id)
        filter.id = record.id;
    json_t *events = store_events(store, &filter, error);
    return events ? json_finish(events, error) : NULL;
}

int cordon_events_watch(cordon_error *error)
{
    AUTO_STORE struct store *store = store_open(error);
    return store ? transaction_watch(store, error) : -CORDON_ERROR_SYSTEM;
}
