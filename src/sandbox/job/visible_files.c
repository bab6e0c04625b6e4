#include "sandbox/job/visible_files.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/locate.h"
#include "plan/remedies.h"
#include "protocol/path_rules.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_LINKS = 8 };

static int open_visible(const struct plan *plan, const char *path)
{
    const struct entry *entry = remedy_find_entry(plan, path);
    bool is_covered = entry && entry->origin == ORIGIN_MOUNT;
    bool is_visible = !is_covered && !plan->workspace_is_empty && path_within(path, plan->workspace) &&
                      !path_rules_find(&plan->rules, path, 0) && !remedy_is_hidden(plan, path);
    return is_visible ? open_without_links(AT_FDCWD, path) : -1;
}

/* Returns what follows the first link in the path, or NULL if it has none. */
static const char *find_link(const struct plan *plan, const char *path, char target[PATH_MAX])
{
    char part[PATH_MAX];
    char text[PATH_MAX];
    for (const char *rest = path_relative(path, plan->workspace); rest && *rest;) {
        rest += strcspn(rest, "/");
        text_print(part, sizeof(part), "%.*s", (int)(rest - path), path);
        rest += *rest == '/';
        AUTO_CLOSE int fd = open_visible(plan, part);
        if (fd < 0)
            return NULL;
        if (read_link(fd, "", text) >= 0)
            return path_to_parent(part) && path_join(target, part, text) ? rest : NULL;
    }
    return NULL;
}

void visible_files_follow_links(const struct plan *plan, char path[PATH_MAX])
{
    char target[PATH_MAX];
    char next[PATH_MAX];
    const char *rest = NULL;
    for (int count = 0; count < MAX_LINKS && (rest = find_link(plan, path, target)); count++) {
        path_clean(target);
        if (!path_join(next, target, remedy_is_hidden(plan, target) ? "" : rest))
            return;
        path_clean(next);
        text_print(path, PATH_MAX, "%s", next);
    }
}

bool visible_files_read(const struct plan *plan, const char *path, size_t max_bytes, struct buffer *text)
{
    char handle[DESCRIPTOR_PATH_SIZE];
    struct stat status;
    AUTO_CLOSE int fd = open_visible(plan, path);
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           file_read(AT_FDCWD, descriptor_path(fd, handle), max_bytes, text) == 0 && text->size;
}
