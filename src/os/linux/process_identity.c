#include "os/process_identity.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/process.h"
#include "os/wait.h"

#include <fcntl.h>
#include <string.h>

enum { BOOT_ID_SIZE = 40, START_TIME_AFTER_NAME = 20 };

static bool read_boot_id(char out[BOOT_ID_SIZE])
{
    return file_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", out, BOOT_ID_SIZE) >= 0;
}

bool process_identity_of(pid_t pid, char out[PROCESS_IDENTITY_SIZE])
{
    char path[32];
    char status[1024];
    char boot[BOOT_ID_SIZE];
    text_print(path, sizeof(path), "/proc/%d/stat", pid);
    const char *field = file_read_line(AT_FDCWD, path, status, sizeof(status)) < 0 ? NULL : strrchr(status, ')');
    for (int i = 0; field && i < START_TIME_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    return field && read_boot_id(boot) &&
           text_print(out, PROCESS_IDENTITY_SIZE, "%d %llu %s", pid, strtoull(field, NULL, 10), boot);
}

bool process_identity_await_end(const char *identity, int timeout_ms)
{
    char present[PROCESS_IDENTITY_SIZE];
    pid_t pid = (pid_t)strtol(identity, NULL, 10);
    AUTO_CLOSE int handle = process_open(pid);
    return handle < 0 || !process_identity_of(pid, present) || !text_equal(present, identity) ||
           wait_ready(handle, POLLIN, timeout_ms);
}

bool process_identity_predates_restart(const char *identity)
{
    char boot[BOOT_ID_SIZE];
    return read_boot_id(boot) && !text_ends_with(identity, boot);
}
