#include "os/container_process.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_PROC_FILE_BYTES = 1 << 20 };

static bool process_file_has(pid_t pid, const char *name, const char *text)
{
    AUTO(buffer_free) struct buffer contents = { 0 };
    char path[64];
    text_print(path, sizeof(path), "/proc/%d/%s", (int)pid, name);
    return text && file_read(AT_FDCWD, path, MAX_PROC_FILE_BYTES, &contents) == 0 && contents.data &&
           strstr(contents.data, text);
}

bool container_process_matches(pid_t pid, const char *id, const char *name)
{
    return process_file_has(pid, "cgroup", id) || process_file_has(pid, "cmdline", name);
}
