#include "apps/server/e2b/idempotency.h"

#include "apps/server/sandboxes/e2b.h"

#include <pthread.h>
#include <string.h>

#define FINGERPRINT_KEY "cordon.request"

enum { KEY_MAX_BYTES = 255, DIGITS = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static struct idempotency *under_way;

/* Its place in the list, or else the list's end. */
static struct idempotency **find_under_way(const char *name)
{
    struct idempotency **place = &under_way;
    while (*place && !text_equal((*place)->name, name))
        place = &(*place)->next;
    return place;
}

/* A creation can take minutes, so only those with the same key wait for it. */
static void take_turn(struct idempotency *idempotency)
{
    struct idempotency **place;
    pthread_mutex_lock(&lock);
    while (*(place = find_under_way(idempotency->name)))
        pthread_cond_wait(&turn_ended, &lock);
    *place = idempotency;
    idempotency->has_turn = true;
    pthread_mutex_unlock(&lock);
}

/* Keyed by the token, so that another cannot guess a name and take it, and a record gives nothing of a body away. */
static int digest(struct request *request, const char *purpose, const char *text, char out[DIGITS + 1])
{
    char pass[TENANT_PASS_SIZE];
    AUTO_FREE char *subject = text ? text_format("%s %s", purpose, text) : NULL;
    if (!subject)
        return fail_memory(&request->error);
    tenant_make_pass(&request->tenant, subject, pass);
    memcpy(out, pass + strlen(pass) - DIGITS, DIGITS + 1);
    return 0;
}

static int find_earlier(struct request *request, const struct idempotency *idempotency)
{
    request->sandbox = cordon_sandbox_open(idempotency->name, &request->error);
    if (request->sandbox)
        request->record = request_parse(request, cordon_sandbox_inspect(request->sandbox, &request->error));
    if (!request->record && request->error.code != CORDON_ERROR_NOT_FOUND && request->error.code != CORDON_ERROR_GONE)
        return request_failed(request);
    if (!e2b_state(request->record) || !text_equal(json_member_text(request->record, "owner"), request->tenant.owner)) {
        cordon_sandbox_free(take_pointer(&request->sandbox));
        json_decref(take_pointer(&request->record));
        return request_forget_failure(request);
    }
    const char *earlier = json_member_text(json_object_get(request->record, "metadata"), FINGERPRINT_KEY);
    if (text_equal(earlier, idempotency->fingerprint))
        return 1;
    return fail(&request->error, CORDON_ERROR_CONFLICT, "that Idempotency-Key made sandbox %s, with other options",
                cordon_sandbox_id(request->sandbox));
}

int idempotency_begin(struct request *request, struct idempotency *idempotency)
{
    char digits[DIGITS + 1];
    const char *key = request_header(request, "Idempotency-Key");
    if (!key)
        return 0;
    if (!key[0] || strlen(key) > KEY_MAX_BYTES)
        return fail(&request->error, CORDON_ERROR_INVALID, "an Idempotency-Key has 1 to %d characters", KEY_MAX_BYTES);
    AUTO_FREE char *body = json_dumps(request->body, JSON_COMPACT | JSON_SORT_KEYS);
    if (digest(request, "key", key, digits) < 0 || digest(request, "body", body, idempotency->fingerprint) < 0)
        return request_failed(request);
    text_print(idempotency->name, sizeof(idempotency->name), "e2b-%s", digits);
    take_turn(idempotency);
    return find_earlier(request, idempotency);
}

int idempotency_note(const struct idempotency *idempotency, cordon_policy *policy, json_t *metadata,
                     cordon_error *error)
{
    if (!idempotency->has_turn)
        return 0;
    if (json_object_set_new(metadata, FINGERPRINT_KEY, json_string(idempotency->fingerprint)) < 0)
        return fail_memory(error);
    return cordon_policy_set(policy, "name", idempotency->name, error);
}

void idempotency_end(struct idempotency *idempotency)
{
    if (!idempotency->has_turn)
        return;
    pthread_mutex_lock(&lock);
    *find_under_way(idempotency->name) = idempotency->next;
    pthread_cond_broadcast(&turn_ended);
    pthread_mutex_unlock(&lock);
}
