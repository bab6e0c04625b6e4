#include "os/memory_pressure.h"

#include "base/text.h"
#include "os/file.h"
#include "os/linux/proc.h"

#include <fcntl.h>

uint64_t memory_pressure_used_bytes(void)
{
    char text[4096];
    if (file_read_line(AT_FDCWD, "/proc/meminfo", text, sizeof(text)) < 0)
        return UINT64_MAX;
    return proc_figure(text, "MemTotal:") - proc_figure(text, "\nMemAvailable:") + proc_figure(text, "\nSwapTotal:") -
           proc_figure(text, "\nSwapFree:");
}

void memory_pressure_kill_first(pid_t pid)
{
    char path[48];
    text_print(path, sizeof(path), "/proc/%d/oom_score_adj", pid);
    (void)file_write_text(AT_FDCWD, path, "1000");
}
