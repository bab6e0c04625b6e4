#include "apps/server/storage/secrets.h"

#include "api/tenant_grants.h"
#include "api/tenant_store.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "os/clock.h"

#include <ctype.h>
#include <string.h>

#define KIND "secrets"
#define ID_PREFIX "sec_"

enum { MAX_SECRETS = 1000, METADATA_MAX_BYTES = 8192, PAGE_MAX = 100, ID_DIGITS = 20 };

/* Names are kept in lower case. One that is too long stays too long. */
static const char *canonical(const char *name, char out[TENANT_NAME_MAX + 2])
{
    text_print(out, TENANT_NAME_MAX + 2, "%s", name);
    for (char *at = out; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return out;
}

static json_t *load(int folder, const char *id_or_name, cordon_error *error)
{
    char name[TENANT_NAME_MAX + 2];
    if (folder < 0)
        return NULL;
    AUTO_JSON json_t *all = text_after(id_or_name, ID_PREFIX) ? tenant_store_list(folder, error) : NULL;
    const char *found = json_member_text(json_find_by_member(all, "id", id_or_name), "name");
    json_t *secret = tenant_store_load(folder, found ? found : canonical(id_or_name, name), error);
    if (!secret && error->code == CORDON_ERROR_NOT_FOUND)
        error_set(error, CORDON_ERROR_NOT_FOUND, "there is no secret '%.200s'", id_or_name);
    return secret;
}

char *secrets_value(struct request *request, const char *name)
{
    AUTO_CLOSE int folder = tenant_store_open(&request->tenant, KIND, &request->error);
    AUTO_JSON json_t *secret = load(folder, name, &request->error);
    if (!secret && request->error.code == CORDON_ERROR_NOT_FOUND)
        request->error.code = CORDON_ERROR_INVALID;
    return secret ? tenant_unseal(&request->tenant, json_member_text(secret, "sealed"), &request->error) : NULL;
}

static json_t *describe(const json_t *secret)
{
    return json_pack("{sO sO sO sO sO sO}", "secretID", json_object_get(secret, "id"), "name",
                     json_object_get(secret, "name"), "currentVersion", json_object_get(secret, "version"), "metadata",
                     json_object_get(secret, "metadata"), "createdAt", json_object_get(secret, "created_at"),
                     "updatedAt", json_object_get(secret, "updated_at"));
}

/* Gives it the body's value and metadata, as its next version. */
static int store(struct request *request, int folder, json_t *secret, unsigned status)
{
    cordon_error *error = &request->error;
    const char *name = json_member_text(secret, "name");
    const char *value = json_member_text(request->body, "value");
    json_t *metadata = json_object_get(request->body, "metadata");
    if (metadata && json_dumpb(metadata, NULL, 0, JSON_COMPACT) > METADATA_MAX_BYTES)
        return fail(error, CORDON_ERROR_INVALID, "a secret's metadata has at most %d bytes", METADATA_MAX_BYTES);
    AUTO_FREE char *sealed =
        tenant_check_secret(name, value, error) < 0 ? NULL : tenant_seal(&request->tenant, value, error);
    if (!sealed)
        return request_failed(request);
    AUTO_JSON json_t *changes = json_pack("{ss sI so sO*}", "sealed", sealed, "version",
                                          json_integer_value(json_object_get(secret, "version")) + 1, "updated_at",
                                          json_timestamp(clock_wall_ms()), "metadata", metadata);
    if (json_object_update(secret, changes) < 0)
        return fail_memory(error);
    return tenant_store_save(folder, name, secret, error) < 0 ? request_failed(request)
                                                              : reply_json(request, status, describe(secret));
}

int e2b_create_secret(struct request *request)
{
    static const struct field fields[] = {
        { "name", FIELD_TEXT, true }, { "value", FIELD_TEXT, true }, { "metadata", .type = FIELD_TEXT_MAP }, { 0 }
    };
    cordon_error *error = &request->error;
    char name[TENANT_NAME_MAX + 2];
    char digits[ID_DIGITS + 1];
    if (fields_check(request->body, fields, error) < 0 ||
        fields_check_e2b_name(canonical(json_member_text(request->body, "name"), name), error) < 0 ||
        text_random(digits, sizeof(digits), error) < 0)
        return request_failed(request);
    if (text_after(name, ID_PREFIX))
        return fail(error, CORDON_ERROR_INVALID, "a name cannot start with " ID_PREFIX ", as ids do");
    AUTO_CLOSE int folder = tenant_store_lock(&request->tenant, KIND, error);
    AUTO_JSON json_t *all = folder < 0 ? NULL : tenant_store_list(folder, error);
    if (!all)
        return request_failed(request);
    if (json_find_by_member(all, "name", name))
        return fail(error, CORDON_ERROR_CONFLICT, "there is a secret named '%s' already", name);
    if (json_array_size(all) >= MAX_SECRETS)
        return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, "a token may have %d secrets", MAX_SECRETS);
    AUTO_JSON json_t *secret = json_pack("{ss+ ss s{} so}", "id", ID_PREFIX, digits, "name", name, "metadata",
                                         "created_at", json_timestamp(clock_wall_ms()));
    return secret ? store(request, folder, secret, MHD_HTTP_CREATED) : fail_memory(error);
}

int e2b_update_secret(struct request *request)
{
    static const struct field fields[] = { { "value", FIELD_TEXT, true },
                                           { "metadata", .type = FIELD_TEXT_MAP },
                                           { 0 } };
    if (fields_check(request->body, fields, &request->error) < 0)
        return request_failed(request);
    AUTO_CLOSE int folder = tenant_store_lock(&request->tenant, KIND, &request->error);
    AUTO_JSON json_t *secret = load(folder, request->parameters[0], &request->error);
    return secret ? store(request, folder, secret, MHD_HTTP_OK) : request_failed(request);
}

int e2b_get_secret(struct request *request)
{
    AUTO_CLOSE int folder = tenant_store_open(&request->tenant, KIND, &request->error);
    AUTO_JSON json_t *secret = load(folder, request->parameters[0], &request->error);
    return reply_json(request, MHD_HTTP_OK, secret ? describe(secret) : NULL);
}

int e2b_delete_secret(struct request *request)
{
    AUTO_CLOSE int folder = tenant_store_lock(&request->tenant, KIND, &request->error);
    AUTO_JSON json_t *secret = load(folder, request->parameters[0], &request->error);
    return reply_done(request, secret ? tenant_store_remove(folder, json_member_text(secret, "name"), &request->error)
                                      : request_failed(request));
}

int e2b_list_secrets(struct request *request)
{
    const char *after = request_query(request, "nextToken");
    const char *last = NULL;
    uint64_t limit = PAGE_MAX;
    if (request_query_count(request, "limit", 1, PAGE_MAX, &limit) < 0)
        return request_failed(request);
    AUTO_CLOSE int folder = tenant_store_open(&request->tenant, KIND, &request->error);
    AUTO_JSON json_t *all = folder < 0 ? NULL : tenant_store_list(folder, &request->error);
    AUTO_JSON json_t *page = all ? json_array() : NULL;
    size_t index = 0;
    for (; index < json_array_size(all) && json_array_size(page) < limit; index++) {
        const json_t *secret = json_array_get(all, index);
        last = json_member_text(secret, "name");
        if ((!after || (last && strcmp(last, after) > 0)) && json_array_append_new(page, describe(secret)) < 0)
            return fail_memory(&request->error);
    }
    int status = reply_json(request, MHD_HTTP_OK, take_pointer(&page));
    if (status == 0 && index < json_array_size(all))
        mhd.add_response_header(request->response, "X-Next-Token", last);
    return status;
}
