#include "store/homes.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "os/tree_size.h"
#include "os/wait.h"
#include "store/receipt/digest.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define HOMES_FOLDER "homes"
#define LOCKS "locks"
#define RECORD "home.json"
#define IN_USE "open"
#define PUT_AWAY_PREFIX "closed-"

enum { FORMAT_VERSION = 1, RECORD_MAX_BYTES = 64 << 10, LOCK_TIMEOUT_MS = 1000, LOCK_RETRY_US = 2000 };

void home_id(const char *name, const char *workspace, char out[HOME_ID_SIZE])
{
    struct digest digest;
    char text[DIGEST_TEXT_SIZE];
    digest_begin(&digest);
    digest_add(&digest, name, strlen(name) + 1);
    if (workspace)
        digest_add(&digest, workspace, strlen(workspace));
    digest_text(&digest, text);
    text_print(out, HOME_ID_SIZE, "%.*s", HOME_ID_SIZE - 1, text);
}

static bool is_id(const char *text)
{
    return strlen(text) == HOME_ID_SIZE - 1 && !text[strspn(text, "0123456789abcdef")];
}

static int open_homes(char path[PATH_MAX], cordon_error *error)
{
    char state_path[PATH_MAX];
    char real[PATH_MAX];
    AUTO_CLOSE int state = state_folder_open(error);
    int status = state < 0 ? state : place_state(state_path, error);
    if (status < 0)
        return status;
    int homes = -1;
    if (realpath(state_path, real) && path_join(path, real, HOMES_FOLDER) &&
        (mkdirat(state, HOMES_FOLDER, 0700) == 0 || errno == EEXIST))
        homes = open_folder(state, HOMES_FOLDER);
    return homes < 0 ? state_folder_fail(error, "open the folder of kept homes") : homes;
}

static struct flock byte_of(const char *id)
{
    return (struct flock){ .l_type = F_WRLCK, .l_start = (off_t)(strtoull(id, NULL, 16) >> 2), .l_len = 1 };
}

/* A holder that is killed while it starts a child leaves the lock to that, until its exec or its end. */
static int lock_soon(int fd, struct flock byte)
{
    for (uint64_t began_ms = clock_now_ms(); fcntl(fd, F_OFD_SETLK, &byte) < 0; wait_us(LOCK_RETRY_US))
        if (errno != EAGAIN || clock_now_ms() - began_ms >= LOCK_TIMEOUT_MS)
            return -1;
    return 0;
}

/* Returns the descriptor that holds the lock. */
static int lock(int homes, const char *id, cordon_error *error)
{
    AUTO_CLOSE int fd = openat(homes, LOCKS, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && lock_soon(fd, byte_of(id)) == 0)
        return take_fd(&fd);
    if (fd >= 0 && errno == EAGAIN)
        return fail(error, CORDON_ERROR_CONFLICT, "the home %s is in use: end its sandbox first", id);
    return state_folder_fail(error, "lock a kept home");
}

static bool is_in_use(int homes, const char *id)
{
    struct flock byte = byte_of(id);
    AUTO_CLOSE int fd = openat(homes, LOCKS, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

/* NULL, with errno ENOENT if there is none. */
static json_t *read_record(int folder)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (file_read(folder, RECORD, RECORD_MAX_BYTES, &text) < 0)
        return NULL;
    json_t *record = json_loadb(text.data, text.size, 0, NULL);
    errno = EINVAL;
    return record;
}

static int write_record(int folder, const json_t *record, cordon_error *error)
{
    AUTO_FREE char *text = json_dumps(record, JSON_COMPACT);
    if (!text)
        return fail_memory(error);
    return file_replace(folder, RECORD, text, strlen(text), 0600) < 0 ? state_folder_fail(error, "make a kept home")
                                                                      : 0;
}

static int check_or_write_record(struct home *home, const char *name, const char *workspace, cordon_error *error)
{
    AUTO_JSON json_t *expected =
        json_pack("{si ss so}", "version", FORMAT_VERSION, "name", name, "workspace", json_text(workspace));
    AUTO_JSON json_t *record = read_record(home->folder);
    if (!record && errno == ENOENT)
        return write_record(home->folder, expected, error);
    if (!expected || (!record && errno != EINVAL))
        return fail_errno(error, "read the record of the home '%s'", name);
    if (json_equal(record, expected))
        return 0;
    bool is_newer = json_integer_value(json_object_get(record, "version")) > FORMAT_VERSION;
    return fail(error, CORDON_ERROR_INVALID, "the home '%s' %s; `cordon homes remove %s` removes it", name,
                is_newer ? "was made by a newer version of Cordon" : "has a damaged record", home->id);
}

/* Leaves `out` as it is if the home has not been put away. */
static bool find_put_away(int folder, char out[NAME_MAX + 1])
{
    AUTO_CLOSEDIR DIR *listing = listing_open(folder, ".");
    for (struct dirent *entry; listing && (errno = 0, entry = listing_next(listing));)
        if (text_after(entry->d_name, PUT_AWAY_PREFIX))
            return text_print(out, NAME_MAX + 1, "%s", entry->d_name);
    return errno == 0;
}

static int open_contents(int folder)
{
    char name[NAME_MAX + 1] = "";
    if (!find_put_away(folder, name) || (name[0] && renameat(folder, name, folder, IN_USE) < 0))
        return -1;
    if (fchmodat(folder, IN_USE, 0700, 0) < 0 && (errno != ENOENT || mkdirat(folder, IN_USE, 0700) < 0))
        return -1;
    return open_folder(folder, IN_USE);
}

int home_open(struct home *home, const char *name, const char *workspace, cordon_error *error)
{
    char path[PATH_MAX];
    *home = NO_HOME;
    home_id(name, workspace, home->id);
    AUTO_CLOSE int homes = open_homes(path, error);
    if (homes < 0 || (home->lock = lock(homes, home->id, error)) < 0)
        return homes < 0 ? homes : home->lock;
    home->is_new = mkdirat(homes, home->id, 0700) == 0;
    if ((!home->is_new && errno != EEXIST) || !text_print(home->path, PATH_MAX, "%s/%s/" IN_USE, path, home->id) ||
        (home->folder = open_folder(homes, home->id)) < 0)
        return state_folder_fail(error, "open a kept home");
    int status = check_or_write_record(home, name, workspace, error);
    if (status == 0 && (home->contents = open_contents(home->folder)) < 0)
        return state_folder_fail(error, "open a kept home");
    return status;
}

int home_close_path(const struct home *home)
{
    return fchmod(home->contents, 0);
}

/* The record goes last, so that what a kill leaves is still listed by its name. */
static int remove_whole(int folder, const char *id)
{
    char name[NAME_MAX + 1] = IN_USE;
    AUTO_CLOSE int homes = open_folder(folder, "..");
    return homes < 0 || !find_put_away(folder, name) || remove_tree(folder, name) < 0 ? -1 : remove_tree(homes, id);
}

void home_put_away(const struct home *home)
{
    char name[sizeof(PUT_AWAY_PREFIX) + 32] = PUT_AWAY_PREFIX;
    if (home->is_new)
        remove_whole(home->folder, home->id);
    else if (text_random(strchr(name, '\0'), sizeof(name) - strlen(name), NULL) == 0 &&
             renameat(home->folder, IN_USE, home->folder, name) == 0)
        fchmod(home->contents, 0700);
}

void home_close(struct home *home)
{
    /* A child that another thread is starting shares the lock until its exec. */
    if (home->lock >= 0)
        fcntl(home->lock, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
    close_fd(&home->contents);
    close_fd(&home->folder);
    close_fd(&home->lock);
}

int home_remove(const char *id, cordon_error *error)
{
    char path[PATH_MAX];
    AUTO_CLOSE int homes = open_homes(path, error);
    if (homes < 0)
        return homes;
    AUTO_CLOSE int folder = is_id(id) ? open_folder(homes, id) : -1;
    if (folder < 0)
        return is_id(id) && errno != ENOENT ? fail_errno(error, "open the home %s", id)
                                            : fail(error, CORDON_ERROR_NOT_FOUND, "there is no home '%.80s'", id);
    AUTO_CLOSE int held = lock(homes, id, error);
    if (held < 0)
        return held;
    return remove_whole(folder, id) < 0 ? fail_errno(error, "remove the home %s", id) : 0;
}

/* Null for a home that is closed. What its owner cannot list is left out. */
static json_t *measure(const char *contents, const char *part)
{
    char path[PATH_MAX];
    if (!path_join(path, contents, part) || (access(path, F_OK) < 0 && errno != ENOENT))
        return json_null();
    return json_integer((json_int_t)tree_size_of(path).bytes);
}

static json_t *describe(int homes, const char *homes_path, const char *id)
{
    char name[NAME_MAX + 1] = IN_USE;
    char contents[PATH_MAX];
    struct stat used = { 0 };
    AUTO_CLOSE int folder = open_folder(homes, id);
    AUTO_JSON json_t *record = read_record(folder);
    find_put_away(folder, name);
    text_print(contents, sizeof(contents), "%s/%s/%s", homes_path, id, name);
    if (fstatat(folder, HOME_RUN_LOG, &used, 0) < 0)
        fstat(folder, &used);
    return json_pack("{si ss sO? sO? so so so sb}", "schema_version", SCHEMA_VERSION, "id", id, "name",
                     json_object_get(record, "name"), "workspace", json_object_get(record, "workspace"), "home_bytes",
                     measure(contents, HOME_FILES), "cache_bytes", measure(contents, HOME_CACHES), "last_used_at",
                     json_timestamp(used.st_mtim.tv_sec * 1000 + used.st_mtim.tv_nsec / 1000000), "in_use",
                     is_in_use(homes, id));
}

/* Takes `home`. */
static int insert_by_last_use(json_t *list, json_t *home)
{
    const char *used = json_member_text(home, "last_used_at");
    size_t place = 0;
    while (used && place < json_array_size(list) &&
           strcmp(json_member_text(json_array_get(list, place), "last_used_at"), used) > 0)
        place++;
    return json_array_insert_new(list, place, home);
}

json_t *home_list(cordon_error *error)
{
    char path[PATH_MAX];
    AUTO_CLOSE int homes = open_homes(path, error);
    if (homes < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    AUTO_CLOSEDIR DIR *listing = listing_open(homes, ".");
    bool failed = !list || !listing;
    for (struct dirent *entry; !failed && (entry = listing_next(listing));)
        failed = is_id(entry->d_name) && insert_by_last_use(list, describe(homes, path, entry->d_name)) < 0;
    if (failed)
        error_set_errno(error, "list the kept homes");
    return failed ? NULL : take_pointer(&list);
}
