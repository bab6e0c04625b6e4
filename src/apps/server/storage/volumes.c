#include "apps/server/storage/volumes.h"

#include "api/tenant_grants.h"
#include "api/tenant_store.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/storage/incoming_file.h"
#include "apps/server/storage/storage_quota.h"
#include "os/clock.h"
#include "os/file.h"

#include <string.h>
#include <sys/stat.h>

enum { TOP_MODE = 0755 };
enum { MAX_VOLUMES = 1000, MAX_MOUNTS = 16, ID_SIZE = 20 + 1, SUBJECT_SIZE = sizeof("volume ") + PARAMETER_SIZE };

/* No sandbox's id has a space, so the pass for a volume opens none. */
static const char *pass_subject(const char *id, char out[SUBJECT_SIZE])
{
    text_print(out, SUBJECT_SIZE, "volume %s", id);
    return out;
}

int volumes_check_pass(struct request *request, const char *pass)
{
    char subject[SUBJECT_SIZE];
    return tenant_find_by_pass(pass, pass_subject(request->parameters[0], subject), &request->tenant, &request->error);
}

static json_t *describe(const json_t *volume)
{
    return json_pack("{ss? ss?}", "volumeID", json_member_text(volume, "id"), "name", json_member_text(volume, "name"));
}

static int reply_with_pass(struct request *request, unsigned status, const json_t *volume)
{
    char subject[SUBJECT_SIZE];
    char pass[TENANT_PASS_SIZE];
    json_t *description = describe(volume);
    tenant_make_pass(&request->tenant, pass_subject(json_member_text(volume, "id"), subject), pass);
    json_object_set_new(description, "token", json_string(pass));
    return reply_json(request, status, description);
}

static json_t *load(struct request *request, int folder)
{
    json_t *volume = folder < 0 ? NULL : tenant_store_load(folder, request->parameters[0], &request->error);
    if (!volume && request->error.code == CORDON_ERROR_NOT_FOUND)
        error_set(&request->error, CORDON_ERROR_NOT_FOUND, "there is no volume '%s'", request->parameters[0]);
    return volume;
}

int volumes_open(struct request *request)
{
    AUTO_CLOSE int folder = tenant_store_open(&request->tenant, VOLUMES_KIND, &request->error);
    AUTO_JSON json_t *volume = load(request, folder);
    if (!volume)
        return request_failed(request);
    int files = open_folder(folder, request->parameters[0]);
    /* A sandbox may have closed the top folder, and nothing else could open it again. */
    if (files < 0 && errno == EACCES && fchmodat(folder, request->parameters[0], TOP_MODE, 0) == 0)
        files = open_folder(folder, request->parameters[0]);
    return files < 0 ? fail_for_file(request, "open the volume", request->parameters[0]) : files;
}

int e2b_create_volume(struct request *request)
{
    static const struct field fields[] = { { "name", FIELD_TEXT, true }, { 0 } };
    cordon_error *error = &request->error;
    const char *name = json_member_text(request->body, "name");
    char id[ID_SIZE];
    if (fields_check(request->body, fields, error) < 0 || fields_check_e2b_name(name, error) < 0 ||
        storage_quota_check(request, NULL) < 0 || text_random(id, sizeof(id), error) < 0)
        return request_failed(request);
    AUTO_CLOSE int folder = tenant_store_lock(&request->tenant, VOLUMES_KIND, error);
    AUTO_JSON json_t *volumes = folder < 0 ? NULL : tenant_store_list(folder, error);
    if (!volumes)
        return request_failed(request);
    if (json_find_by_member(volumes, "name", name))
        return fail(error, CORDON_ERROR_CONFLICT, "there is a volume named '%s' already", name);
    if (json_array_size(volumes) >= MAX_VOLUMES)
        return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, "a token may have %d volumes", MAX_VOLUMES);
    if (mkdirat(folder, id, TOP_MODE) < 0)
        return fail_errno(error, "make a volume");
    AUTO_JSON json_t *volume =
        json_pack("{ss ss so}", "id", id, "name", name, "created_at", json_timestamp(clock_wall_ms()));
    if (tenant_store_save(folder, id, volume, error) == 0)
        return reply_with_pass(request, MHD_HTTP_CREATED, volume);
    remove_tree(folder, id);
    return request_failed(request);
}

static json_t *list(struct request *request)
{
    AUTO_CLOSE int folder = tenant_store_open(&request->tenant, VOLUMES_KIND, &request->error);
    return folder < 0 ? NULL : tenant_store_list(folder, &request->error);
}

int e2b_list_volumes(struct request *request)
{
    AUTO_JSON json_t *volumes = list(request);
    for (size_t i = 0; i < json_array_size(volumes); i++)
        if (json_array_set_new(volumes, i, describe(json_array_get(volumes, i))) < 0)
            return fail_memory(&request->error);
    return reply_json(request, MHD_HTTP_OK, take_pointer(&volumes));
}

int e2b_get_volume(struct request *request)
{
    AUTO_CLOSE int folder = tenant_store_open(&request->tenant, VOLUMES_KIND, &request->error);
    AUTO_JSON json_t *volume = load(request, folder);
    return volume ? reply_with_pass(request, MHD_HTTP_OK, volume) : request_failed(request);
}

/* The files go first, so that a removal which was cut short can be asked for again. */
int e2b_delete_volume(struct request *request)
{
    AUTO_CLOSE int folder = tenant_store_lock(&request->tenant, VOLUMES_KIND, &request->error);
    AUTO_JSON json_t *volume = load(request, folder);
    if (!volume)
        return request_failed(request);
    if (remove_tree(folder, request->parameters[0]) < 0)
        return fail(&request->error, CORDON_ERROR_CONFLICT,
                    "cannot remove all of the volume (%s): end the sandboxes that write to it, and try again",
                    strerror(errno));
    return reply_done(request, tenant_store_remove(folder, request->parameters[0], &request->error));
}

/* Fills `ids` in the order of `mounts`. */
static int find_mounted(const json_t *volumes, const json_t *mounts, const char *ids[MAX_MOUNTS], cordon_error *error)
{
    static const struct field fields[] = { { "name", FIELD_TEXT, true }, { "path", FIELD_TEXT, true }, { 0 } };
    if (json_array_size(mounts) > MAX_MOUNTS)
        return fail(error, CORDON_ERROR_INVALID, "a sandbox may mount %d volumes", MAX_MOUNTS);
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        json_t *mount = json_array_get(mounts, i);
        const char *name = json_member_text(mount, "name");
        int status = fields_check(mount, fields, error);
        if (status < 0)
            return status;
        if (!(ids[i] = json_member_text(json_find_by_member(volumes, "name", name), "id")))
            return fail(error, CORDON_ERROR_INVALID, "there is no volume named '%.200s'", name);
    }
    return 0;
}

int volumes_mount(struct request *request, cordon_policy *policy, const json_t *mounts)
{
    const char *ids[MAX_MOUNTS] = { 0 };
    uint64_t room_bytes = 0;
    if (json_array_size(mounts) == 0)
        return 0;
    AUTO_JSON json_t *volumes = list(request);
    if (!volumes || find_mounted(volumes, mounts, ids, &request->error) < 0)
        return request_failed(request);
    /* A token that is over its quota may still read and remove files. */
    int status = storage_quota_check(request, &room_bytes);
    if (request->status == MHD_HTTP_TOO_MANY_REQUESTS)
        status = request_forget_failure(request);
    for (size_t i = 0; status == 0 && i < json_array_size(mounts); i++)
        status = tenant_mount_volume(policy, &request->tenant, ids[i],
                                     json_member_text(json_array_get(mounts, i), "path"), room_bytes, &request->error);
    return status;
}
