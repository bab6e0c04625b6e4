#include "apps/cli/progress.h"

#include "os/clock.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { REDRAW_MS = 100, BAR_COLUMNS = 30 };

void progress_show_copy(uint64_t done, uint64_t total)
{
    static const char filled[BAR_COLUMNS + 1] = "##############################";
    static uint64_t last_ms;
    static bool drawn;
    uint64_t now_ms = clock_now_ms();
    bool over = done >= total;
    if (!last_ms)
        last_ms = now_ms;
    if (over ? !drawn : now_ms - last_ms < REDRAW_MS || !isatty(STDERR_FILENO))
        return;
    double share = over ? 1 : (double)done / (double)total;
    (void)fprintf(stderr, "\rcordon: copying the workspace [%-*.*s] %3d%%%s", BAR_COLUMNS, (int)(share * BAR_COLUMNS),
                  filled, (int)(share * 100), over ? "\n" : "");
    drawn = !over;
    last_ms = now_ms;
}
