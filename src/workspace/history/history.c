#include "workspace/history/history.h"

#include <stdlib.h>

struct history {
    int unused;
};

struct history *history_open(const struct recording_origin *origin)
{
    (void)origin;
    return calloc(1, sizeof(struct history));
}

void history_note_repository(struct history *history, const struct root_file *git_folder)
{
    (void)history, (void)git_folder;
}

bool history_has(struct history *history, const struct root_file *file, mode_t mode, int contents)
{
    (void)history, (void)file, (void)mode, (void)contents;
    return false;
}

void history_end_step(struct history *history)
{
    (void)history;
}

void history_close(struct history *history)
{
    free(history);
}
