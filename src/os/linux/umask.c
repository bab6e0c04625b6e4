#include "os/umask.h"

#include "base/scope.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

int umask_read(void)
{
    static const char label[] = "\nUmask:";
    char head[128] = "";
    AUTO_CLOSE int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    const char *line = fd >= 0 && read(fd, head, sizeof(head) - 1) > 0 ? strstr(head, label) : NULL;
    return line ? (int)strtol(line + strlen(label), NULL, 8) : -1;
}
