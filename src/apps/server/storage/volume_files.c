/* A volume's files, from outside. Sandboxes change them meanwhile, so each path is taken one name at a time from the
 * volume's top, and no link is followed. */
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/storage/incoming_file.h"
#include "apps/server/storage/storage_quota.h"
#include "apps/server/storage/volumes.h"
#include "base/path.h"
#include "base/units.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/xattr.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Every file is really the server's. The owner that a caller gives it is only noted. */
#define UID_ATTRIBUTE "user.cordon.uid"
#define GID_ATTRIBUTE "user.cordon.gid"

enum { USUAL_ID = 1000, PERMISSIONS = 0777, MAX_DEPTH = 64, MAX_ENTRIES = 100000, FOLDER_BYTES = 4096 };

#define UNCHANGED UINT64_MAX

struct attributes {
    uint64_t uid, gid, mode;
};

/* `path` becomes absolute and clean. */
static int find(struct request *request, unsigned flags, char path[PATH_MAX], struct location *location)
{
    const char *given = request_query(request, "path");
    if (!given || !given[0] || !text_print(path, PATH_MAX, "/%s", given))
        return fail(&request->error, CORDON_ERROR_INVALID, "the query parameter 'path' is missing or too long");
    path_clean(path);
    AUTO_CLOSE int top = volumes_open(request);
    if (top >= 0 && locate(top, path[1] ? path + 1 : ".", LOCATE_BENEATH | flags, location) < 0)
        return fail_for_file(request, "find", path);
    return top < 0 ? top : 0;
}

static json_int_t noted_id(int fd, const char *attribute)
{
    char text[DECIMAL_SIZE];
    uint64_t id;
    return xattr_read(fd, attribute, text, sizeof(text)) > 0 && parse_count(text, &id, NULL) == 0 && id <= UINT32_MAX
               ? (json_int_t)id
               : USUAL_ID;
}

static json_t *time_of(struct timespec time)
{
    return json_timestamp(time.tv_sec * 1000 + time.tv_nsec / 1000000);
}

/* NULL with errno set. */
static json_t *describe(int fd, const char *path)
{
    struct stat status;
    char target[PATH_MAX];
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    mode_t mode = status.st_mode;
    const char *type = S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "symlink" : "unknown";
    bool has_target = S_ISLNK(mode) && read_link(fd, "", target) >= 0;
    return json_pack(
        "{so ss so sI si sI sI so so so so*}", "name", json_text(text_equal(path, "/") ? path : path_name(path)),
        "type", type, "path", json_text(path), "size", (json_int_t)status.st_size, "mode", mode & PERMISSIONS, "uid",
        noted_id(fd, UID_ATTRIBUTE), "gid", noted_id(fd, GID_ATTRIBUTE), "atime", time_of(status.st_atim), "mtime",
        time_of(status.st_mtim), "ctime", time_of(status.st_ctim), "target", has_target ? json_text(target) : NULL);
}

static int reply_entry(struct request *request, unsigned status, int fd, const char *path)
{
    json_t *entry = describe(fd, path);
    return entry ? reply_json(request, status, entry) : fail_for_file(request, "look at", path);
}

static int query_attributes(struct request *request, struct attributes *attributes, uint64_t usual_mode)
{
    *attributes = (struct attributes){ UNCHANGED, UNCHANGED, usual_mode };
    if (request_query_count(request, "uid", 0, UINT32_MAX, &attributes->uid) < 0 ||
        request_query_count(request, "gid", 0, UINT32_MAX, &attributes->gid) < 0)
        return request_failed(request);
    return request_query_count(request, "mode", 0, PERMISSIONS, &attributes->mode);
}

static int note_id(int fd, const char *attribute, uint64_t id)
{
    char text[DECIMAL_SIZE];
    const char *digits = text_decimal(id, text);
    return id == UNCHANGED ? 0 : xattr_write(fd, attribute, digits, strlen(digits));
}

/* An attribute takes the right to write the file. Returns -1 with errno set. */
static int apply(int fd, const struct attributes *attributes)
{
    char path[DESCRIPTOR_PATH_SIZE];
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EINVAL;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return -1;
    mode_t mode = (attributes->mode == UNCHANGED ? status.st_mode : (mode_t)attributes->mode) & PERMISSIONS;
    if (chmod(descriptor_path(fd, path), mode | S_IWUSR) < 0 || note_id(fd, UID_ATTRIBUTE, attributes->uid) < 0 ||
        note_id(fd, GID_ATTRIBUTE, attributes->gid) < 0)
        return -1;
    return chmod(path, mode);
}

int volume_stat(struct request *request)
{
    char path[PATH_MAX];
    AUTO_LOCATION location = NO_LOCATION;
    if (find(request, 0, path, &location) < 0)
        return request_failed(request);
    AUTO_CLOSE int fd = filesystem_open_path(location.dir, location.name);
    return reply_entry(request, MHD_HTTP_OK, fd, path);
}

static uint64_t member_or_unchanged(const json_t *body, const char *name)
{
    return json_object_get(body, name) ? fields_count(body, name) : UNCHANGED;
}

int volume_update(struct request *request)
{
    static const struct field fields[] = {
        { "uid", .type = FIELD_COUNT }, { "gid", .type = FIELD_COUNT }, { "mode", .type = FIELD_COUNT }, { 0 }
    };
    char path[PATH_MAX];
    json_t *body = request->body;
    AUTO_LOCATION location = NO_LOCATION;
    if (fields_check(body, fields, &request->error) < 0 || find(request, 0, path, &location) < 0)
        return request_failed(request);
    if (fields_count(body, "mode") > PERMISSIONS)
        return fail(&request->error, CORDON_ERROR_INVALID, "'mode' must be from 0 to %d", PERMISSIONS);
    const struct attributes attributes = { member_or_unchanged(body, "uid"), member_or_unchanged(body, "gid"),
                                           member_or_unchanged(body, "mode") };
    AUTO_CLOSE int fd = filesystem_open_path(location.dir, location.name);
    return apply(fd, &attributes) < 0 ? fail_for_file(request, "change", path)
                                      : reply_entry(request, MHD_HTTP_OK, fd, path);
}

int volume_remove(struct request *request)
{
    char path[PATH_MAX];
    struct stat status;
    AUTO_LOCATION location = NO_LOCATION;
    if (find(request, 0, path, &location) < 0)
        return request_failed(request);
    if (!path[1])
        return fail(&request->error, CORDON_ERROR_INVALID, "a volume's top folder goes only with the volume");
    if (fstatat(location.dir, location.name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        remove_tree(location.dir, location.name) < 0)
        return fail_for_file(request, "remove", path);
    return reply_done(request, 0);
}

static int list_names(int folder, struct strings *names)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(folder, ".");
    for (const struct dirent *entry; listing && names->count <= MAX_ENTRIES && (entry = listing_next(listing));)
        strings_add(names, entry->d_name);
    strings_sort(names);
    return listing ? 0 : -1;
}

static int add_entries(struct request *request, int folder, const char *path, uint64_t depth, json_t *entries)
{
    AUTO(strings_free) struct strings names = { 0 };
    if (folder < 0 || list_names(folder, &names) < 0)
        return fail_for_file(request, "list", path);
    int status = names.failed ? fail_memory(&request->error) : 0;
    for (size_t i = 0; status == 0 && i < names.count; i++) {
        AUTO_FREE char *inner = text_format("%s/%s", path[1] ? path : "", names.items[i]);
        AUTO_CLOSE int fd = filesystem_open_path(folder, names.items[i]);
        if (fd < 0 && errno == ENOENT)
            continue;
        json_t *entry = inner ? describe(fd, inner) : NULL;
        if (!entry || json_array_append_new(entries, entry) < 0)
            return fail_for_file(request, "list", path);
        if (json_array_size(entries) > MAX_ENTRIES)
            return fail(&request->error, CORDON_ERROR_LIMIT, "a listing has at most %d entries", MAX_ENTRIES);
        if (depth > 1 && text_equal(json_member_text(entry, "type"), "directory"))
            status = add_entries(request, fd, inner, depth - 1, entries);
    }
    return status;
}

int volume_list(struct request *request)
{
    char path[PATH_MAX];
    uint64_t depth = 1;
    AUTO_LOCATION location = NO_LOCATION;
    AUTO_JSON json_t *entries = json_array();
    if (request_query_count(request, "depth", 1, MAX_DEPTH, &depth) < 0 || find(request, 0, path, &location) < 0)
        return request_failed(request);
    AUTO_CLOSE int folder = filesystem_open_path(location.dir, location.name);
    int status = add_entries(request, folder, path, depth, entries);
    return status < 0 ? status : reply_json(request, MHD_HTTP_OK, take_pointer(&entries));
}

/* With "force", parents are made, and what exists is no failure. */
static int find_new(struct request *request, bool *force, char path[PATH_MAX], struct location *location)
{
    if (request_query_switch(request, "force", force) < 0 || storage_quota_reserve(request, FOLDER_BYTES) < 0)
        return request_failed(request);
    storage_quota_release(&request->tenant, FOLDER_BYTES, true);
    return find(request, *force ? LOCATE_MAKE_PARENTS : 0, path, location);
}

int volume_make_folder(struct request *request)
{
    char path[PATH_MAX];
    bool force = false;
    struct attributes attributes;
    AUTO_LOCATION location = NO_LOCATION;
    if (query_attributes(request, &attributes, UNCHANGED) < 0 || find_new(request, &force, path, &location) < 0)
        return request_failed(request);
    if (mkdirat(location.dir, location.name, 0755) < 0 && (errno != EEXIST || !force))
        return fail_for_file(request, "make the folder", path);
    AUTO_CLOSE int fd = open_folder(location.dir, location.name);
    return apply(fd, &attributes) < 0 ? fail_for_file(request, "make the folder", path)
                                      : reply_entry(request, MHD_HTTP_CREATED, fd, path);
}

int volume_download(struct request *request)
{
    char path[PATH_MAX];
    struct stat status;
    AUTO_LOCATION location = NO_LOCATION;
    if (find(request, 0, path, &location) < 0)
        return request_failed(request);
    AUTO_CLOSE int fd = open_regular(location.dir, location.name);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_for_file(request, "read", path);
    struct MHD_Response *response = mhd.create_response_from_fd64((uint64_t)status.st_size, fd);
    if (response)
        take_fd(&fd);
    return reply_with(request, MHD_HTTP_OK, "application/octet-stream", response);
}

int volume_prepare_upload(struct request *request)
{
    char path[PATH_MAX];
    bool force = false;
    struct attributes attributes;
    AUTO_LOCATION location = NO_LOCATION;
    if (query_attributes(request, &attributes, 0644) < 0 || find_new(request, &force, path, &location) < 0 ||
        incoming_file_begin(request, &location, 0600, force) < 0)
        return request_failed(request);
    return apply(incoming_file_fd(request), &attributes) < 0 ? fail_for_file(request, "write", path) : 0;
}

int volume_upload(struct request *request)
{
    char path[PATH_MAX];
    text_print(path, sizeof(path), "/%s", request_query(request, "path"));
    path_clean(path);
    int status = incoming_file_finish(request);
    return status < 0 ? status : reply_entry(request, MHD_HTTP_CREATED, incoming_file_fd(request), path);
}
