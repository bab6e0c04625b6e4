#include "workspace/audit/listed_paths.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/locate.h"
#include "workspace/audit/search.h"
#include "workspace/audit/set_aside.h"

#include <fcntl.h>
#include <string.h>

#define REMEDY "look at it before anything on the host uses it; --stage prevents this, --unprotect allows it"

/* Returns whether it has changed. A command may shut the audit out of a folder, to hide what it left there. */
static bool look(struct listed_path *listed, struct file_state *now)
{
    bool was_unreachable = listed->unreachable;
    listed->unreachable = !audit_state_read_path(listed->path, now);
    bool changed = listed->unreachable ? !was_unreachable : !audit_state_is_same(&listed->state, now);
    if (changed && !listed->unreachable && listed->mount == MOUNT_INTACT)
        listed->mount = MOUNT_LOST;
    return changed;
}

void listed_paths_accept(struct audit *audit)
{
    for (struct listed_path *listed = audit->listed; listed < audit->listed + audit->listed_count; listed++) {
        struct file_state now;
        char text[PATH_MAX];
        if (!look(listed, &now) || listed->unreachable)
            continue;
        listed->state = now;
        free(listed->link_text);
        listed->link_text = S_ISLNK(now.mode) && read_link(AT_FDCWD, listed->path, text) >= 0 ? strdup(text) : NULL;
    }
}

static void tell_of_lost_mount(struct listed_path *listed, const struct audit_listener *listener)
{
    listed->mount = MOUNT_NONE;
    listener->found(listener->owner, listed->path,
                    listed->denied ? "denied, but changed on the host while the sandbox ran, which can expose it"
                                   : "protected, but changed on the host while the sandbox ran, which can expose it",
                    listed->denied ? "take it as read by the sandbox; a new sandbox hides it again"
                                   : "see that the change is all yours; a new sandbox protects it again");
    if (listener->mount_lost)
        listener->mount_lost(listener->owner, listed);
}

/* Not every provider can hold a link in place: a container engine would follow it. */
static bool put_link_back(const struct listed_path *listed, bool exists)
{
    char new_name[NAME_MAX + 1];
    if (!listed->link_text || !listed->set_aside || (exists && !set_aside(listed->path, new_name)))
        return false;
    return set_aside_put_back(
        listed->path, &(struct guard_contents){ S_IFLNK, { listed->link_text, .size = strlen(listed->link_text) } });
}

/* Leaves in `now` what is then at the path. */
static void undo_and_tell(const struct listed_path *listed, struct file_state *now,
                          const struct audit_listener *listener)
{
    char new_name[NAME_MAX + 1];
    char what[NAME_MAX + 128];
    if (put_link_back(listed, now->mode)) {
        text_print(what, sizeof(what), "protected, but %s during the run; the link was put back",
                   now->mode ? "replaced by something that is now set aside" : "removed");
        audit_state_read_path(listed->path, now);
    } else if (listed->state.mode) {
        text_print(what, sizeof(what), "protected, but %s during the run", now->mode ? "changed" : "removed");
    } else if (listed->set_aside && set_aside(listed->path, new_name)) {
        text_print(what, sizeof(what), "protected, but created during the run; set aside as '%s'", new_name);
        *now = (struct file_state){ 0 };
    } else {
        text_print(what, sizeof(what), "protected, but created during the run");
    }
    listener->found(listener->owner, listed->path, what, REMEDY);
}

static bool is_for_guard(struct guard *guard, const struct listed_path *listed, mode_t mode)
{
    return guard && !listed->link_text && !listed->denied && mode && search_is_guarded(guard, listed->path, mode);
}

void listed_paths_check(struct audit *audit, struct guard *guard, struct strings *files, struct strings *folders,
                        const struct audit_listener *listener)
{
    for (struct listed_path *listed = audit->listed; listed < audit->listed + audit->listed_count; listed++) {
        struct file_state now;
        bool changed = look(listed, &now);
        bool lost_mount = listed->mount == MOUNT_LOST;
        if (lost_mount)
            tell_of_lost_mount(listed, listener);
        if (changed && listed->unreachable)
            listener->found(listener->owner, listed->path, "protected, and can no longer be checked", REMEDY);
        if (!changed || listed->unreachable)
            continue;
        if (is_for_guard(guard, listed, now.mode))
            strings_add(S_ISDIR(now.mode) ? folders : files, listed->path);
        else if (!lost_mount && !listed->denied)
            undo_and_tell(listed, &now, listener);
        listed->state = now;
    }
}
