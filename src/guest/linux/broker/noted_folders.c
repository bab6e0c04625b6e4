#include "guest/linux/broker/noted_folders.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/broker/context.h"
#include "guest/linux/broker/keeper_link.h"
#include "workspace/history/ref_paths.h"

#include <strings.h>

static void note_folder(struct step *step, const char *folder)
{
    if (strings_contain(&step->repositories, folder) || !context_root_of(folder))
        return;
    if (step->repositories.count == REF_PATHS_MAX_FOLDERS)
        strings_free(&step->repositories);
    AUTO(buffer_free) struct buffer body = { 0 };
    context_put_file(&body, folder);
    if (keeper_link_ask(step->slot, GUARD_NOTE_REPOSITORY, &body, -1, NULL) == 0)
        strings_add(&step->repositories, folder);
}

static void note_folders_of(struct step *step, const char *path)
{
    char folder[PATH_MAX];
    for (size_t length = 0; (length = ref_paths_next_folder(path, length + 1));) {
        text_print(folder, sizeof(folder), "%.*s", (int)length, path);
        note_folder(step, folder);
    }
}

static void note_if_becoming_git_folder(struct step *step, const struct target *from, const struct target *to)
{
    if (S_ISDIR(from->state.mode) && strcasecmp(path_name(to->path), ".git") == 0)
        note_folder(step, from->path);
}

void noted_folders_before_change(struct step *step, const struct target *target, const struct target *other)
{
    note_folders_of(step, target->path);
    if (!other)
        return;
    note_folders_of(step, other->path);
    note_if_becoming_git_folder(step, target, other);
    note_if_becoming_git_folder(step, other, target);
}

/* A step's list is dropped whole, since it must stay among the last that the keeper has heard of. */
void noted_folders_forget(const struct target *target)
{
    for (struct step *step = steps_any(); step && S_ISDIR(target->state.mode); step = step->next)
        for (size_t i = 0; i < step->repositories.count; i++)
            if (path_within(step->repositories.items[i], target->path))
                strings_free(&step->repositories);
}
