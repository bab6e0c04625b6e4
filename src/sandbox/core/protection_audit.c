#include "sandbox/core/protection_audit.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static int open_folder_of(const char *path)
{
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", path);
    path_to_parent(folder);
    return open_without_links(AT_FDCWD, folder);
}

static bool set_aside(const char *path, char new_name[NAME_MAX + 1])
{
    char suffix[9];
    AUTO_CLOSE int dir = open_folder_of(path);
    struct stat status;
    /* The command may have made the folder read-only, to keep what it left there. */
    if (dir >= 0 && fstat(dir, &status) == 0 && !(status.st_mode & S_IWUSR) &&
        fchmodat(dir, ".", (status.st_mode & ALLPERMS) | S_IWUSR, 0) < 0 && errno != EPERM)
        return false;
    return dir >= 0 && text_random(suffix, sizeof(suffix), NULL) == 0 &&
           text_print(new_name, NAME_MAX + 1, "%s.set-aside-%s", path_name(path), suffix) &&
           renameat(dir, path_name(path), dir, new_name) == 0;
}

/* Not every provider can hold a link in place: a container engine would follow it. */
static bool put_link_back(const struct guarded_path *guarded, bool exists, struct stat *now)
{
    char new_name[NAME_MAX + 1];
    if (!guarded->link_text || !guarded->set_aside || (exists && !set_aside(guarded->path, new_name)))
        return false;
    AUTO_CLOSE int dir = open_folder_of(guarded->path);
    return dir >= 0 && symlinkat(guarded->link_text, dir, path_name(guarded->path)) == 0 &&
           fstatat(dir, path_name(guarded->path), now, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_unchanged(const struct guarded_path *guarded, const struct stat *now)
{
    /* A folder's time moves with the host's own work in it, which a mount on the folder survives. One made in place of
     * a link may have been given the link's inode. */
    bool still_folder = S_ISDIR(now->st_mode) && !guarded->link_text;
    bool same_time = now->st_ctim.tv_sec == guarded->changed.tv_sec && now->st_ctim.tv_nsec == guarded->changed.tv_nsec;
    return now->st_dev == guarded->device && now->st_ino == guarded->inode && (same_time || still_folder);
}

static void audit(struct guarded_path *guarded, struct denials *denials, struct strings *notices)
{
    struct stat now = { 0 };
    char new_name[NAME_MAX + 1];
    char rule[NAME_MAX + 128];
    bool exists = lstat(guarded->path, &now) == 0;
    /* A command may shut the keeper out of a folder that it owns, to hide what it left there. */
    bool hidden = !exists && errno == EACCES && !guarded->unreachable;
    guarded->unreachable = !exists && errno == EACCES;
    if (!hidden && (guarded->unreachable || (exists == guarded->existed && (!exists || is_unchanged(guarded, &now)))))
        return;

    const char *remedy = "look at it before anything on the host uses it; --stage prevents this, --unprotect allows it";
    if (hidden) {
        text_print(rule, sizeof(rule), "protected, and can no longer be checked");
    } else if (put_link_back(guarded, exists, &now)) {
        text_print(rule, sizeof(rule), "protected, but %s during the run; the link was put back",
                   exists ? "replaced by something that is now set aside" : "removed");
        exists = true;
    } else if (guarded->existed) {
        text_print(rule, sizeof(rule), "protected, but %s during the run", exists ? "changed" : "removed");
    } else if (guarded->set_aside && set_aside(guarded->path, new_name)) {
        text_print(rule, sizeof(rule), "protected, but created during the run; set aside as '%s'", new_name);
        exists = false;
    } else {
        text_print(rule, sizeof(rule), "protected, but created during the run");
    }
    if (denials)
        denials_add(denials, "path", guarded->path, rule, remedy);
    else
        strings_add_format(notices, "%s: %s; %s", guarded->path, rule, remedy);
    if (!hidden)
        *guarded = (struct guarded_path){ guarded->path, guarded->set_aside, exists,      false,
                                          now.st_dev,    now.st_ino,         now.st_ctim, guarded->link_text };
}

void protection_audit_run(struct plan *plan, struct denials *denials)
{
    for (size_t i = 0; i < plan->guarded_count; i++)
        audit(&plan->guarded[i], denials, &plan->notices);
}
