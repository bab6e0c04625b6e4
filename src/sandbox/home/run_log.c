#include "sandbox/home/run_log.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "store/homes.h"

#include <fcntl.h>
#include <string.h>

enum { LOG_MAX_BYTES = 64 << 20 };

int run_log_open(int home)
{
    return openat(home, HOME_RUN_LOG, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

/* A change that is cut short was never made. */
int run_log_read(int fd, struct run_log *log)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (lseek(fd, 0, SEEK_SET) < 0 || read_all(fd, LOG_MAX_BYTES, &bytes) < 0)
        return -1;
    struct cursor rest = cursor_over(bytes.data, bytes.size);
    struct cursor header = cursor_slice(&rest, PROCESS_IDENTITY_SIZE);
    text_print(log->guest, sizeof(log->guest), "%s", cursor_string(&header));
    for (const char *change; *(change = cursor_string(&rest));)
        strings_add(&log->changes, change);
    return log->changes.failed ? (errno = ENOMEM, -1) : 0;
}

void run_log_free(struct run_log *log)
{
    strings_free(&log->changes);
}

int run_log_set_guest(int fd, pid_t guest)
{
    char identity[PROCESS_IDENTITY_SIZE] = "";
    return !process_identity_of(guest, identity) || pwrite(fd, identity, sizeof(identity), 0) == sizeof(identity) ? 0
                                                                                                                  : -1;
}

int run_log_add(int fd, enum placed_kind kind, const char *path)
{
    char change[PATH_MAX + 1];
    return text_print(change, sizeof(change), "%c%s", kind, path) ? write_all(fd, change, strlen(change) + 1) : -1;
}

/* It is never cut to nothing, after which ext4 would flush it. */
int run_log_restart(int fd, const struct strings *changes)
{
    static const char nobody[PROCESS_IDENTITY_SIZE];
    AUTO(buffer_free) struct buffer bytes = { 0 };
    buffer_add(&bytes, nobody, sizeof(nobody));
    for (size_t i = 0; i < changes->count; i++)
        buffer_put_string(&bytes, changes->items[i]);
    if (bytes.failed)
        return errno = ENOMEM, -1;
    return ftruncate(fd, sizeof(nobody)) < 0 || lseek(fd, 0, SEEK_SET) < 0 ? -1 : write_all(fd, bytes.data, bytes.size);
}
