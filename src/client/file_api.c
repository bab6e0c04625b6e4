/* The client of the file API. Every answer comes from inside the sandbox, and is checked before it is used. */
#include "base/escape_filter.h"
#include "base/json.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "client/keeper_watchdog.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/wait.h"
#include "protocol/tree.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>

enum { LISTING_MAX_BYTES = 64 << 20, COPY_MAX_ENTRIES = 10 * 1000 * 1000 };

struct cordon_file {
    uint16_t type; /* of the request */
    struct files_link link;
    int keeper; /* held to the end, because a remote sandbox's streams last only as long as its connection */
    struct cursor unread;
    bool ended;
    char *info;
};

void cordon_file_free(cordon_file *file)
{
    if (!file)
        return;
    files_link_close(&file->link);
    close_fd(&file->keeper);
    free(file->info);
    free(file);
}

static void file_release(cordon_file **file)
{
    cordon_file_free(*file);
}
#define AUTO_FILE AUTO(file_release) cordon_file

static int begin_exactly(cordon_sandbox *sandbox, struct files_request request, cordon_file **begun,
                         cordon_error *error)
{
    cordon_file *file = *begun = malloc(sizeof(*file));
    if (!file)
        return fail_memory(error);
    *file = (cordon_file){ .type = request.type, .keeper = -1 };
    AUTO(message_close_fds) struct message connect = { 0 };
    int status = files_begin(&request, &file->link, &connect, error);
    if (status < 0)
        return status;
    file->keeper = sandbox_connect(sandbox, error);
    file->link.carrier = sandbox->host[0] ? &file->keeper : NULL;
    return file->keeper < 0 ? file->keeper : message_send(file->keeper, &connect, NULL, FILES_PATIENCE_MS, error);
}

/* Its paths may be spelt as in a listing. */
static int begin(cordon_sandbox *sandbox, struct files_request request, cordon_file **begun, cordon_error *error)
{
    AUTO_FREE char *path = json_text_decode(request.path ? request.path : "");
    AUTO_FREE char *other = json_text_decode(request.other ? request.other : "");
    request.path = path;
    request.other = other;
    return path && other ? begin_exactly(sandbox, request, begun, error) : fail_memory(error);
}

int command_set_listed_cwd(cordon_command *command, const char *path, cordon_error *error)
{
    AUTO_FREE char *decoded = json_text_decode(path);
    return decoded ? cordon_command_set(command, "cwd", decoded, error) : fail_memory(error);
}

/* Begins an operation, and waits for the worker's first word. */
static int ask(cordon_sandbox *sandbox, struct files_request request, uint16_t answer, cordon_file **file,
               cordon_error *error)
{
    int status = begin(sandbox, request, file, error);
    if (status == 0 && !wait_ready((*file)->link.socket, POLLIN, KEEPER_STOPPED_AFTER_MS))
        signal_keeper((*file)->keeper, SIGCONT);
    return status < 0 ? status : files_expect(&(*file)->link, answer, error);
}

static int perform(cordon_sandbox *sandbox, struct files_request request, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    return ask(sandbox, request, FILES_DONE, &file, error);
}

static json_t *time_json(struct timespec time)
{
    static const time_t last_second = 253402300799; /* of the year 9999, beyond which RFC 3339 has no spelling */
    if (time.tv_sec < 0 || time.tv_sec > last_second)
        return json_null();
    return json_timestamp((int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000);
}

/* The FILES_INFO that was received last. */
static json_t *info_json(cordon_file *file, cordon_error *error)
{
    static const char *const types[] = { NULL, "file", "directory", "symlink", "other" };
    struct file_info info;
    if (file_info_get(&file->link.message.body, &info, error) < 0)
        return NULL;
    json_t *fields =
        json_pack("{si so so ss sI si sI sI so so ss?}", "schema_version", SCHEMA_VERSION, "name",
                  json_text(path_name(info.path)), "path", json_text(info.path), "type", types[info.kind], "size_bytes",
                  (json_int_t)info.size_bytes, "mode", info.mode, "uid", (json_int_t)info.uid, "gid",
                  (json_int_t)info.gid, "modified_at", time_json(info.modified), "target",
                  json_text(info.target[0] ? info.target : NULL), "target_type", types[info.target_kind]);
    if (!fields)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return fields;
}

static int keep_info(cordon_file *file, cordon_error *error)
{
    json_t *fields = info_json(file, error);
    file->info = fields ? json_finish(fields, error) : NULL;
    return file->info ? 0 : -CORDON_ERROR_PROTOCOL;
}

char *cordon_sandbox_stat(cordon_sandbox *sandbox, const char *path, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    struct files_request request = { .type = FILES_STAT, .path = path };
    if (ask(sandbox, request, FILES_INFO, &file, error) < 0 || keep_info(file, error) < 0)
        return NULL;
    return take_pointer(&file->info);
}

struct listed {
    char *name, *json;
};

struct listing {
    struct listed *entries;
    size_t count, bytes;
};

static void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->entries[i].name);
        free(listing->entries[i].json);
    }
    free(listing->entries);
}

/* Entries are kept as text, at a tenth of the memory that they take as objects. */
static int add_listed(struct listing *listing, cordon_file *file, const char *path, cordon_error *error)
{
    if (listing->count == FILES_MAX_LISTED || listing->bytes > LISTING_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "the listing of '%s' is over the limit of %d entries or 64 MiB", path,
                    FILES_MAX_LISTED);
    AUTO_JSON json_t *fields = info_json(file, error);
    if (!fields)
        return -CORDON_ERROR_PROTOCOL;
    struct listed *entry = array_append(&listing->entries, &listing->count, sizeof(*entry));
    if (!entry || !(entry->name = strdup(json_member_text(fields, "name"))) ||
        !(entry->json = json_finish(json_incref(fields), error)))
        return fail_memory(error);
    listing->bytes += strlen(entry->json);
    return 0;
}

static int compare_listed(const void *a, const void *b)
{
    return strcmp(((const struct listed *)a)->name, ((const struct listed *)b)->name);
}

char *cordon_sandbox_list_folder(cordon_sandbox *sandbox, const char *path, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    AUTO(listing_free) struct listing listing = { 0 };
    int type = begin(sandbox, (struct files_request){ .type = FILES_LIST, .path = path }, &file, error);
    while (type >= 0 && (type = files_receive(&file->link, error)) >= 0 && type != FILES_DONE)
        type =
            type == FILES_INFO ? add_listed(&listing, file, path, error) : files_unexpected(&file->link.message, error);
    if (type < 0)
        return NULL;
    if (listing.count)
        qsort(listing.entries, listing.count, sizeof(*listing.entries), compare_listed);
    struct buffer text = { 0 };
    buffer_add_text(&text, "[");
    for (size_t i = 0; i < listing.count; i++)
        buffer_add_format(&text, "%s%s", i ? "," : "", listing.entries[i].json);
    buffer_add_text(&text, "]");
    if (text.failed)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return buffer_take(&text);
}

int cordon_sandbox_make_folder(cordon_sandbox *sandbox, const char *path, unsigned mode, unsigned flags,
                               cordon_error *error)
{
    return perform(sandbox, (struct files_request){ FILES_MAKE_FOLDER, path, NULL, flags, mode }, error);
}

int cordon_sandbox_move(cordon_sandbox *sandbox, const char *from, const char *to, unsigned flags, cordon_error *error)
{
    if (!to || !to[0])
        return fail(error, CORDON_ERROR_INVALID, "the new path is empty");
    return perform(sandbox, (struct files_request){ FILES_MOVE, from, to, flags, 0 }, error);
}

int cordon_sandbox_remove(cordon_sandbox *sandbox, const char *path, unsigned flags, cordon_error *error)
{
    return perform(sandbox, (struct files_request){ FILES_REMOVE, path, NULL, flags, 0 }, error);
}

cordon_file *cordon_sandbox_read(cordon_sandbox *sandbox, const char *path, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    struct files_request request = { .type = FILES_READ, .path = path };
    return ask(sandbox, request, FILES_INFO, &file, error) < 0 || keep_info(file, error) < 0 ? NULL
                                                                                             : take_pointer(&file);
}

cordon_file *cordon_sandbox_write(cordon_sandbox *sandbox, const char *path, unsigned mode, unsigned flags,
                                  cordon_error *error)
{
    AUTO_FILE *file = NULL;
    struct files_request request = { FILES_WRITE, path, NULL, flags, mode };
    return ask(sandbox, request, FILES_DONE, &file, error) < 0 ? NULL : take_pointer(&file);
}

cordon_file *cordon_sandbox_watch(cordon_sandbox *sandbox, const char *path, unsigned flags, cordon_error *error)
{
    AUTO_FILE *file = NULL;
    if (ask(sandbox, (struct files_request){ FILES_WATCH, path, NULL, flags, 0 }, FILES_DONE, &file, error) < 0)
        return NULL;
    file->link.timeout_ms = -1;
    return take_pointer(&file);
}

int cordon_file_fd(const cordon_file *file)
{
    return file->link.socket;
}

const char *cordon_file_info(const cordon_file *file)
{
    return file->info;
}

static int require_open(const cordon_file *file, uint16_t type, const char *purpose, cordon_error *error)
{
    return file->type == type && !file->ended
               ? 0
               : fail(error, CORDON_ERROR_INVALID, "the handle is not open for %s", purpose);
}

int cordon_file_read(cordon_file *file, void *bytes, size_t capacity, cordon_error *error)
{
    if (file->type == FILES_READ && file->ended)
        return 0;
    if (require_open(file, FILES_READ, "reading", error) < 0)
        return -CORDON_ERROR_INVALID;
    if (capacity == 0)
        return fail(error, CORDON_ERROR_INVALID, "there is no room to read into");
    if (file->unread.left == 0) {
        int type = files_receive(&file->link, error);
        file->ended = type == FILES_DONE;
        if (type < 0 || file->ended)
            return file->ended ? 0 : type;
        if (type != FILES_DATA)
            return files_unexpected(&file->link.message, error);
        file->unread = file->link.message.body;
    }
    size_t size = capacity < file->unread.left ? capacity : file->unread.left;
    memcpy(bytes, cursor_bytes(&file->unread, size), size);
    return (int)size;
}

int cordon_file_write(cordon_file *file, const void *bytes, size_t size, cordon_error *error)
{
    int status = require_open(file, FILES_WRITE, "writing", error);
    for (struct cursor rest = cursor_over(bytes, size); status == 0 && rest.left;) {
        size_t piece = rest.left < FILES_PIECE_BYTES ? rest.left : FILES_PIECE_BYTES;
        status = files_send(&file->link, FILES_DATA, cursor_bytes(&rest, piece), piece, error);
        file->ended = status < 0; /* a file with a gap must not be finished */
    }
    return status;
}

int cordon_file_finish(cordon_file *file, cordon_error *error)
{
    int status = require_open(file, FILES_WRITE, "writing", error);
    if (status < 0)
        return status;
    file->ended = true;
    if ((status = files_send(&file->link, FILES_DONE, NULL, 0, error)) < 0 ||
        (status = files_expect(&file->link, FILES_INFO, error)) < 0)
        return status;
    return keep_info(file, error);
}

char *cordon_file_event(cordon_file *file, cordon_error *error)
{
    static const char *const types[] = { "create", "write", "remove", "rename", "chmod", "overflow" };
    if (require_open(file, FILES_WATCH, "watching", error) < 0 || files_expect(&file->link, FILES_EVENT, error) < 0)
        return NULL;
    struct cursor *body = &file->link.message.body;
    uint8_t type = cursor_u8(body);
    const char *path = cursor_string(body);
    if (body->failed || type >= COUNT_OF(types)) {
        files_unexpected(&file->link.message, error);
        return NULL;
    }
    return json_finish(
        json_pack("{si ss so}", "schema_version", SCHEMA_VERSION, "type", types[type], "path", json_text(path)), error);
}

/* The name that a copy of `path` takes inside a folder; empty for a path that stands for a folder's contents. */
static void name_of_copy(const char *path, char out[PATH_MAX])
{
    size_t end = strnlen(path, PATH_MAX - 1);
    while (end > 0 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    text_print(out, PATH_MAX, "%.*s", (int)(end - start), path + start);
    if (!tree_name_is_plain(out))
        out[0] = '\0';
}

/* The descriptor that a path such as /dev/stdin or a shell's <(...) stands for, or -1. It is used as it is, since
 * opening it anew would lose its offset, and fails for a socket or for another user's pipe. */
static int descriptor_named(const char *path)
{
    static const char *const streams[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
    const char *digits =
        text_after(path, "/dev/fd/") ? text_after(path, "/dev/fd/") : text_after(path, "/proc/self/fd/");
    uint64_t number;
    for (size_t fd = 0; fd < COUNT_OF(streams); fd++)
        if (text_equal(path, streams[fd]))
            return (int)fd;
    return digits && parse_count(digits, &number, NULL) == 0 && number <= INT_MAX ? (int)number : -1;
}

static int stream_in(cordon_sandbox *sandbox, int fd, const char *host_path, const char *path, cordon_error *error)
{
    char piece[CORDON_FILE_PIECE_BYTES];
    if (fd < 0 || fcntl(fd, F_GETFD) < 0) /* before a connection can take its number */
        return files_fail(error, "read", host_path);
    AUTO_FILE *file = NULL;
    int status = ask(sandbox, (struct files_request){ .type = FILES_WRITE, .path = path }, FILES_DONE, &file, error);
    for (ssize_t got; status >= 0 && (got = read(fd, piece, sizeof(piece)));) {
        if (got > 0)
            status = cordon_file_write(file, piece, (size_t)got, error);
        else if (errno == EAGAIN)
            wait_ready(fd, POLLIN, -1);
        else if (errno != EINTR)
            status = files_fail(error, "read", host_path);
    }
    return status < 0 ? status : cordon_file_finish(file, error);
}

static int stream_out(cordon_sandbox *sandbox, const char *path, int fd, const char *host_path, cordon_error *error)
{
    char piece[CORDON_FILE_PIECE_BYTES];
    if (fcntl(fd, F_GETFD) < 0)
        return files_fail(error, "write", host_path);
    AUTO_FILE *file = NULL;
    AUTO(escape_filter_free) struct escape_filter filter = { 0 };
    int got = ask(sandbox, (struct files_request){ .type = FILES_READ, .path = path }, FILES_INFO, &file, error);
    while (got >= 0 && (got = cordon_file_read(file, piece, sizeof(piece), error)) > 0)
        if (escape_filter_write(&filter, fd, piece, (size_t)got) < 0)
            return files_fail(error, "write", host_path);
    return got;
}

/* The text of a link in /proc, such as "pipe:[7]", means nothing anywhere else. */
static bool is_stream(const struct location *source, mode_t mode)
{
    struct statfs system;
    return S_ISFIFO(mode) || (S_ISLNK(mode) && fstatfs(source->dir, &system) == 0 && system.f_type == PROC_SUPER_MAGIC);
}

int cordon_sandbox_copy_in(cordon_sandbox *sandbox, const char *host_path, const char *listed_path, cordon_error *error)
{
    AUTO_LOCATION source = NO_LOCATION;
    struct stat status;
    if (descriptor_named(host_path) >= 0)
        return stream_in(sandbox, descriptor_named(host_path), host_path, listed_path, error);
    if (locate(AT_FDCWD, host_path, 0, &source) < 0 ||
        fstatat(source.dir, source.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return files_fail(error, "read", host_path);
    if (is_stream(&source, status.st_mode)) {
        int flags = O_RDONLY | O_NOCTTY | O_CLOEXEC | (S_ISLNK(status.st_mode) ? 0 : O_NOFOLLOW);
        AUTO_CLOSE int fd = TEMP_FAILURE_RETRY(openat(source.dir, source.name, flags));
        return stream_in(sandbox, fd, host_path, listed_path, error);
    }
    AUTO_FREE char *decoded = json_text_decode(listed_path);
    const char *path = decoded;
    if (!path)
        return fail_memory(error);
    char name[PATH_MAX];
    char inside[PATH_MAX];
    name_of_copy(host_path, name);
    /* A trailing slash asks for a folder, which only a folder can become. */
    if (!S_ISDIR(status.st_mode) && text_ends_with(path, "/") && path_join(inside, path, name)) {
        path = inside;
        name[0] = '\0';
    }
    AUTO_FILE *file = NULL;
    int result = begin_exactly(sandbox, (struct files_request){ FILES_TREE_IN, path, name, 0, 0 }, &file, error);
    if (result < 0 || (result = tree_send(&file->link, source.dir, source.name, host_path, NULL, error)) < 0 ||
        (result = files_expect(&file->link, FILES_DONE, error)) < 0)
        return result;
    return (int)(cursor_u32(&file->link.message.body) & INT_MAX);
}

int cordon_sandbox_copy_out(cordon_sandbox *sandbox, const char *path, const char *host_path, cordon_error *error)
{
    static const struct tree_options limits = { .max_entries = COPY_MAX_ENTRIES, .spares_disk = true };
    char name[PATH_MAX];
    char destination[PATH_MAX];
    struct stat status;
    if (descriptor_named(host_path) >= 0)
        return stream_out(sandbox, path, descriptor_named(host_path), host_path, error);
    AUTO_FREE char *decoded = json_text_decode(path);
    if (!decoded)
        return fail_memory(error);
    name_of_copy(decoded, name);
    bool into = text_ends_with(host_path, "/") || (lstat(host_path, &status) == 0 && S_ISDIR(status.st_mode));
    AUTO_LOCATION at = NO_LOCATION;
    if (!path_join(destination, host_path, into ? name : "") || locate(AT_FDCWD, destination, 0, &at) < 0)
        return files_fail(error, "write", host_path);
    AUTO_FILE *file = NULL;
    int result = begin(sandbox, (struct files_request){ .type = FILES_TREE_OUT, .path = path }, &file, error);
    return result < 0 ? result : tree_receive(&file->link, at.dir, at.name, destination, &limits, error);
}
