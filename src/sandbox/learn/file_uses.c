#include "sandbox/learn/file_uses.h"

#include "sandbox/learn/places.h"

#include <string.h>

static void remember(struct strings *list, const char *path)
{
    if (list->count < FILE_USES_MAX_UNGRANTED && !strings_contain(list, path))
        strings_add(list, path);
}

static void mark_written(struct host_file *file, const char *path)
{
    file->uses |= FILE_WRITTEN;
    if (!file->first_written)
        file->first_written = strndup(path, strlen(file->path) + 1 + NAME_MAX);
}

/* `file` is `path`, or the first missing folder on the way to it. */
static void note_in_wide_folder(struct file_uses *uses, struct host_file *file, const char *path, enum learn_use use)
{
    const struct planner *planner = &uses->files.planner;
    bool is_new_folder =
        !file->status.st_mode && (use == USE_MAKE_FOLDER || (file->uses & FILE_MADE) || !text_equal(file->path, path));
    if (S_ISREG(file->status.st_mode) || (is_new_folder && !places_is_private(planner, path)))
        mark_written(file, path);
    else if (places_is_scratch(planner, path))
        return;
    else if (places_is_private(planner, path))
        remember(&uses->private_writes, file->path);
    else if (places_is_shared_folder(planner, file->parent->path))
        remember(&uses->wide_writes, path);
    else
        mark_written(file->parent, path);
}

static void note_change(struct file_uses *uses, struct host_file *file, const char *path, enum learn_use use)
{
    bool is_itself = text_equal(file->path, path);
    if (use == USE_MAKE_FOLDER && is_itself)
        file->uses |= FILE_MADE;
    if (use == USE_MAKE_FOLDER && is_itself && file->status.st_mode)
        return;
    bool is_wide = S_ISDIR(file->status.st_mode) && places_is_too_wide(&uses->files.planner, file->path);
    if (!file->parent || is_wide)
        return;
    if (use == USE_WRITE && file->status.st_mode && is_itself)
        mark_written(file, path);
    else if (places_is_too_wide(&uses->files.planner, file->parent->path))
        note_in_wide_folder(uses, file, path, use);
    else
        mark_written(file->parent, path);
}

void file_uses_note(struct file_uses *uses, const char *path, enum learn_use use)
{
    const struct entry *holder = view_find(&uses->files.planner.plan->view, path);
    /* Python does without its compiled files where it cannot write them. */
    if (use != USE_LOOK && strstr(path, "/__pycache__"))
        return;
    if (holder && holder->kind == ENTRY_BIND) {
        if (!holder->writable && !holder->cache && (use == USE_WRITE || use == USE_CHANGE_NAME) &&
            !S_ISCHR(holder->mode))
            remember(&uses->refused_writes, path);
        return;
    }
    struct host_file *file = host_files_find(&uses->files, path);
    if (!file || file->withheld)
        return;
    if (use != USE_LOOK)
        note_change(uses, file, path, use);
    else if (text_equal(file->path, path))
        file->uses |= FILE_LOOKED_AT;
}

void file_uses_free(struct file_uses *uses)
{
    host_files_free(&uses->files);
    strings_free(&uses->refused_writes);
    strings_free(&uses->private_writes);
    strings_free(&uses->wide_writes);
}
