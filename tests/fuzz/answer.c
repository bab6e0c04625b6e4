/* What another host answers with. The first byte picks the question, and the rest is the JSON. */
#include "fuzz.h"

#include "fleet/query/query_reply.h"

/* `kept` says nothing that `sent` did not, and holds only what a report can print and subtract. */
static void check_part(json_t *kept, const json_t *sent)
{
    const char *name;
    size_t index;
    json_t *member;
    REQUIRE(sent && json_typeof(kept) == json_typeof(sent));
    if (json_is_object(kept)) {
        json_object_foreach (kept, name, member)
            check_part(member, json_object_get(sent, name));
    } else if (json_is_array(kept)) {
        REQUIRE(json_array_size(kept) == json_array_size(sent));
        json_array_foreach (kept, index, member)
            check_part(member, json_array_get(sent, index));
    } else {
        REQUIRE(json_equal(kept, sent) && json_string_length(kept) <= 8192);
        REQUIRE(json_number_value(kept) >= 0 && json_number_value(kept) < (double)(INT64_MAX / 2));
    }
}

void fuzz_answer(struct cursor input)
{
    static const char *const asks[] = { "status", "stale", "reap", "fit", "canary" };
    AUTO_JSON json_t *question = json_pack("{ss}", "ask", asks[cursor_u8(&input) % COUNT_OF(asks)]);
    AUTO_JSON json_t *sent = input.left ? json_loadb((const char *)input.at, input.left, 0, NULL) : NULL;
    cordon_error error;
    if (!sent)
        return;
    AUTO_JSON json_t *kept = query_reply_validate(question, sent, &error);
    if (!kept) {
        fuzz_check_error(&error);
        return;
    }
    check_part(kept, sent);
    json_object_set_new(sent, "unknown", json_true());
    AUTO_JSON json_t *again = query_reply_validate(question, sent, &error);
    REQUIRE(json_equal(kept, again));
}
