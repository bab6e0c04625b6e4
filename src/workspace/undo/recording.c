#include "workspace/undo/recording.h"

#include <fcntl.h>
#include <stdlib.h>

struct recording {
    int unused;
};

struct recording *recording_begin(const struct recording_origin *origin)
{
    (void)origin;
    return calloc(1, sizeof(struct recording));
}

int recording_open_log(struct recording *recording)
{
    (void)recording;
    return open("/dev/null", O_WRONLY | O_CLOEXEC);
}

void recording_note_cut(struct recording *recording, int cause)
{
    (void)recording, (void)cause;
}

int recording_save(struct recording *recording, const struct root_file *file, uint64_t inode, uint32_t number,
                   enum guard_save_reason reason)
{
    (void)recording, (void)file, (void)inode, (void)number, (void)reason;
    return 0;
}

void recording_drop_saved(struct recording *recording, uint32_t number)
{
    (void)recording, (void)number;
}

int recording_hold(struct recording *recording, const struct root_file *file, mode_t mode, uint8_t guard_kind,
                   const char *reason, int contents)
{
    (void)recording, (void)file, (void)mode, (void)guard_kind, (void)reason, (void)contents;
    return 0;
}

void recording_drop_held(struct recording *recording, const struct root_file *file)
{
    (void)recording, (void)file;
}

void recording_report(struct recording *recording, json_t *result)
{
    (void)recording, (void)result;
}

void recording_end(struct recording *recording)
{
    free(recording);
}
