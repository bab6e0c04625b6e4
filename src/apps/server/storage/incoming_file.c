#include "apps/server/storage/incoming_file.h"

#include "apps/server/storage/storage_quota.h"
#include "os/draft.h"
#include "os/file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

/* What even an empty file counts as. */
enum { FILE_BYTES = 4096 };

struct incoming_file {
    struct location location;
    struct draft draft;
    uint64_t reserved_bytes;
    bool replaces, is_whole;
};

int fail_for_file(struct request *request, const char *action, const char *path)
{
    int cause = errno;
    error_set_errno(&request->error, "%s '%.300s'", action, path);
    if (cause == ENOENT || cause == EEXIST)
        request->error.code = cause == ENOENT ? CORDON_ERROR_NOT_FOUND : CORDON_ERROR_CONFLICT;
    return request_failed(request);
}

static int check_name_is_free(const struct incoming_file *file)
{
    struct stat status;
    if (fstatat(file->location.dir, file->location.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    errno = S_ISDIR(status.st_mode) ? EISDIR : EEXIST;
    return file->replaces && errno == EEXIST ? 0 : -1;
}

static int reserve(struct request *request, uint64_t bytes)
{
    int status = storage_quota_reserve(request, bytes);
    request->incoming->reserved_bytes += status < 0 ? 0 : bytes;
    return status;
}

int incoming_file_begin(struct request *request, struct location *location, mode_t mode, bool replaces)
{
    struct incoming_file *file = request->incoming = malloc(sizeof(*file));
    if (!file)
        return fail_memory(&request->error);
    *file = (struct incoming_file){ *location, NO_DRAFT, .replaces = replaces };
    *location = NO_LOCATION;
    if (check_name_is_free(file) < 0 || draft_open(&file->draft, file->location.dir, mode) < 0 ||
        fchmod(file->draft.fd, mode) < 0)
        return fail_for_file(request, "write", file->location.name);
    return reserve(request, FILE_BYTES);
}

int incoming_file_feed(struct request *request, const char *bytes, size_t size)
{
    int status = reserve(request, size);
    if (status == 0 && write_all(request->incoming->draft.fd, bytes, size) < 0)
        return fail_for_file(request, "write", request->incoming->location.name);
    return status;
}

int incoming_file_fd(const struct request *request)
{
    return request->incoming->draft.fd;
}

int incoming_file_finish(struct request *request)
{
    /* Of two uploads that must not replace, one fails. A sandbox could hold a lock on the folder for ever. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct incoming_file *file = request->incoming;
    if (fsync(file->draft.fd) == 0) {
        pthread_mutex_lock(&lock);
        file->is_whole = check_name_is_free(file) == 0 && draft_publish(&file->draft, file->location.name) == 0;
        pthread_mutex_unlock(&lock);
    }
    return file->is_whole ? 0 : fail_for_file(request, "write", file->location.name);
}

void incoming_file_free(struct request *request)
{
    struct incoming_file *file = take_pointer(&request->incoming);
    if (!file)
        return;
    storage_quota_release(&request->tenant, file->reserved_bytes, file->is_whole);
    draft_drop(&file->draft);
    location_close(&file->location);
    free(file);
}
