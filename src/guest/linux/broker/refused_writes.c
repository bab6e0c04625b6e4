#include "guest/linux/broker/refused_writes.h"

#include "base/path.h"
#include "guest/denial_reports.h"
#include "guest/linux/broker/context.h"
#include "guest/linux/broker/opening.h"
#include "guest/linux/calls/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum { HARMLESS = -1 };

static bool is_read_only(const char *path)
{
    const struct guard_area *area = guard_setup_find_area(&broker.setup, path);
    const struct strings *folders = &broker.setup.read_only;
    for (size_t i = 0; area && i < folders->count; i++)
        if (path_within(path, folders->items[i]) && path_within(folders->items[i], area->path))
            return true;
    return !area;
}

void refused_writes_note(int cause, const struct target *target)
{
    broker.suspects_change |= cause ? cause == ENOENT : target->dir >= 0 && is_read_only(target->path);
}

static int kind_of_open(int flags, mode_t mode)
{
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return HARMLESS;
    if (!mode)
        return flags & O_CREAT ? WRITE_NAME : HARMLESS;
    if (!S_ISREG(mode) || (flags & O_EXCL) || ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_TRUNC)))
        return HARMLESS;
    return (flags & O_ACCMODE) == O_RDWR && !(flags & (O_TRUNC | O_APPEND)) ? WRITE_UPDATE : WRITE_CONTENTS;
}

/* HARMLESS for a call that would fail anywhere, as `mkdir -p` does on each folder that exists. */
static int kind_of(const struct request *request, size_t index, mode_t mode)
{
    switch (request->operation) {
    case OPERATION_OPEN:
        return kind_of_open(opening_flags(request), mode);
    case OPERATION_MAKE_FOLDER:
        return mode ? HARMLESS : WRITE_FOLDER;
    case OPERATION_MAKE_NODE:
    case OPERATION_SYMLINK:
    case OPERATION_LINK:
        return mode ? HARMLESS : WRITE_NAME;
    case OPERATION_REMOVE:
    case OPERATION_RENAME:
        return mode || index == 1 ? WRITE_NAME : HARMLESS;
    default:
        return S_ISREG(mode) || S_ISDIR(mode) ? WRITE_CONTENTS : HARMLESS;
    }
}

/* The folder is not there inside, so the path can only be taken as it is written. */
static bool spell_out(const struct request *request, const struct path_argument *argument, char out[PATH_MAX])
{
    char folder[PATH_MAX] = "/";
    if (!argument->text[0] ||
        (argument->text[0] != '/' && caller_path_of_fd(request->call, argument->dir, folder) < 0) || folder[0] != '/' ||
        !path_join(out, folder, argument->text))
        return false;
    path_clean(out);
    return true;
}

/* Returns whether there is nothing more to look at. */
static bool report_path(const struct request *request, size_t index)
{
    AUTO_TARGET(target);
    int cause = target_resolve(request->call, &request->paths[index], &target);
    if (cause ? cause != ENOENT || !spell_out(request, &request->paths[index], target.path) : target.dir < 0)
        return true;
    int kind = kind_of(request, index, cause ? 0 : target.state.mode);
    bool is_refused = kind != HARMLESS && is_read_only(target.path);
    if (is_refused)
        denial_reports_send(request->call->slot,
                            &(struct denial_report){ DENIED_WRITE, (uint8_t)kind, target.path, NULL });
    else if (cause && kind >= WRITE_NAME)
        denial_reports_note_no_folder(request->call->slot, target.path);
    return is_refused || kind == HARMLESS;
}

void refused_writes_report(const struct request *request, int answer)
{
    bool may_be_refused = broker.suspects_change && answer != 0 && answer != ANSWER_GIVEN;
    bool names_second = request->operation == OPERATION_SYMLINK || request->operation == OPERATION_LINK;
    if (may_be_refused && !report_path(request, names_second) && request->operation == OPERATION_RENAME)
        report_path(request, 1);
}
