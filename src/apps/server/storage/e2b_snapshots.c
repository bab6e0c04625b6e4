#include "apps/server/storage/e2b_snapshots.h"

#include "api/tenant_store.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/storage/snapshots.h"
#include "apps/server/templates/template.h"
#include "base/words.h"

#include <string.h>
#include <strings.h>

/* Each document is NAME.TAG, and has the "reference" NAME:TAG and the "snapshot". */
#define NAMES_KIND "snapshot-names"
#define DEFAULT_TAG "default"

enum { PAGE_MAX = 100, KEY_SIZE = 64 };

struct name {
    char document[TENANT_NAME_MAX + 1], reference[TENANT_NAME_MAX + 1];
};

static int parse_name(const char *text, struct name *name, cordon_error *error)
{
    int length = (int)strcspn(text, ":");
    const char *tag = text[length] ? text + length + 1 : DEFAULT_TAG;
    text_print(name->document, sizeof(name->document), "%.*s", length, text);
    int status = fields_check_e2b_name(name->document, error);
    if (status < 0)
        return status;
    if (!text_print(name->reference, sizeof(name->reference), "%.*s:%s", length, text, tag))
        return fail(error, CORDON_ERROR_INVALID, "a name and its tag have at most %d characters", TENANT_NAME_MAX);
    text_print(name->document, sizeof(name->document), "%.*s.%s", length, text, tag);
    return check_name(tag, error);
}

static json_t *list_names(struct request *request)
{
    AUTO_CLOSE int folder = tenant_store_open(&request->tenant, NAMES_KIND, &request->error);
    return folder < 0 ? NULL : tenant_store_list(folder, &request->error);
}

char *e2b_snapshots_resolve(struct request *request, const char *reference)
{
    struct name name;
    cordon_error cause = { .code = CORDON_ERROR_NOT_FOUND };
    AUTO_CLOSE int folder = tenant_store_open(&request->tenant, NAMES_KIND, &cause);
    AUTO_JSON json_t *named =
        folder < 0 || parse_name(reference, &name, NULL) < 0 ? NULL : tenant_store_load(folder, name.document, &cause);
    if (!named && cause.code != CORDON_ERROR_NOT_FOUND) {
        request->error = cause;
        return NULL;
    }
    const char *id = json_member_text(named, "snapshot");
    AUTO_JSON json_t *report = snapshots_find(request, id ? id : reference);
    return report ? strdup(json_member_text(report, "id")) : NULL;
}

int e2b_snapshots_check_name_is_free(struct request *request, const char *template_name)
{
    AUTO_JSON json_t *names = list_names(request);
    size_t length = strlen(template_name);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *reference = json_member_text(json_array_get(names, i), "reference");
        if (reference && strncasecmp(reference, template_name, length) == 0 && reference[length] == ':')
            return fail(&request->error, CORDON_ERROR_CONFLICT,
                        "'%s' is a snapshot's name: delete that, or choose another", reference);
    }
    return names ? 0 : request_failed(request);
}

static int check_no_template_has(struct request *request, const struct name *name)
{
    bool is_known;
    cordon_error ignored;
    json_decref(template_resolve(&request->tenant, name->reference, &is_known, &ignored));
    if (!is_known)
        return 0;
    return fail(&request->error, CORDON_ERROR_CONFLICT, "'%.*s' is a template's name: delete that, or choose another",
                (int)strcspn(name->reference, ":"), name->reference);
}

static json_t *describe(const json_t *report, const char *reference)
{
    const char *name = reference ? reference : json_member_text(report, "name");
    return json_pack("{ss s[s*]}", "snapshotID", reference ? reference : json_member_text(report, "id"), "names", name);
}

/* The snapshot that had the name could be reached by nothing else, and so is removed. */
static int give_name(struct request *request, const struct name *name, const char *id)
{
    AUTO_CLOSE int folder = tenant_store_lock(&request->tenant, NAMES_KIND, &request->error);
    AUTO_JSON json_t *before = folder < 0 ? NULL : tenant_store_load(folder, name->document, NULL);
    AUTO_JSON json_t *named = json_pack("{ss ss}", "reference", name->reference, "snapshot", id);
    int status = folder < 0 ? folder : tenant_store_save(folder, name->document, named, &request->error);
    const char *needless = status < 0 ? id : json_member_text(before, "snapshot");
    if (needless)
        cordon_snapshot_remove(needless, NULL);
    return status;
}

int e2b_take_snapshot(struct request *request)
{
    static const struct field fields[] = { { "name", .type = FIELD_TEXT }, { 0 } };
    const char *asked = json_member_text(request->body, "name");
    struct name name;
    if (fields_check(request->body, fields, &request->error) < 0 ||
        (asked && (parse_name(asked, &name, &request->error) < 0 || check_no_template_has(request, &name) < 0)))
        return request_failed(request);
    AUTO_JSON json_t *report = snapshots_take(request, NULL);
    if (!report || (asked && give_name(request, &name, json_member_text(report, "id")) < 0))
        return request_failed(request);
    return reply_json(request, MHD_HTTP_CREATED, describe(report, asked ? name.reference : NULL));
}

int e2b_delete_snapshot(struct request *request)
{
    struct name name;
    AUTO_CLOSE int folder = tenant_store_lock(&request->tenant, NAMES_KIND, &request->error);
    AUTO_FREE char *id = folder < 0 ? NULL : e2b_snapshots_resolve(request, request->parameters[0]);
    int status = id ? cordon_snapshot_remove(id, &request->error) : request_failed(request);
    if ((status == 0 || status == -CORDON_ERROR_NOT_FOUND) && parse_name(request->parameters[0], &name, NULL) == 0)
        tenant_store_remove(folder, name.document, NULL);
    return reply_done(request, status);
}

/* With no tag, `wanted` stands for all of them. */
static bool goes_by(const char *wanted, const json_t *report, const char *reference)
{
    const char *rest = reference && wanted ? text_after(reference, wanted) : NULL;
    return !wanted || (rest && (!rest[0] || rest[0] == ':')) || text_equal(wanted, json_member_text(report, "id")) ||
           text_equal(wanted, json_member_text(report, "name"));
}

/* Newest first. A page's key stays good when the snapshot there has gone. */
int e2b_list_snapshots(struct request *request)
{
    const char *before = request_query(request, "nextToken");
    char last[KEY_SIZE] = "";
    uint64_t limit = PAGE_MAX;
    if (request_query_count(request, "limit", 1, PAGE_MAX, &limit) < 0)
        return request_failed(request);
    AUTO_JSON json_t *names = list_names(request);
    AUTO_JSON json_t *reports = names ? snapshots_list(request, request_query(request, "sandboxID")) : NULL;
    AUTO_JSON json_t *page = reports ? json_array() : NULL;
    size_t left = json_array_size(reports);
    for (; left > 0; left--) {
        const json_t *report = json_array_get(reports, left - 1);
        const char *id = json_member_text(report, "id");
        const char *reference = json_member_text(json_find_by_member(names, "snapshot", id), "reference");
        char key[KEY_SIZE];
        const char *time = json_member_text(report, "created_at"); /* a damaged one has none, and is listed as oldest */
        text_print(key, sizeof(key), "%s%s", time ? time : "0", id);
        if ((before && strcmp(key, before) >= 0) || !goes_by(request_query(request, "name"), report, reference))
            continue;
        if (json_array_size(page) == limit)
            break;
        if (json_array_append_new(page, describe(report, reference)) < 0)
            return fail_memory(&request->error);
        memcpy(last, key, sizeof(key));
    }
    int status = reply_json(request, MHD_HTTP_OK, take_pointer(&page));
    if (status == 0 && left > 0)
        mhd.add_response_header(request->response, "X-Next-Token", last);
    return status;
}
