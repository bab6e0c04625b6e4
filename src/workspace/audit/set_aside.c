#include "workspace/audit/set_aside.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/draft.h"
#include "os/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define MARK ".set-aside-"

enum { DIGITS = 8, MAX_STEM_BYTES = NAME_MAX - (sizeof(MARK) - 1) - DIGITS };

int set_aside_open_folder(const char *path)
{
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", path);
    path_to_parent(folder);
    return open_without_links(AT_FDCWD, folder);
}

/* The command may have made the folder read-only, to keep what it left there. */
static int open_writable_folder(const char *path)
{
    struct stat status;
    AUTO_CLOSE int dir = set_aside_open_folder(path);
    if (dir >= 0 && fstat(dir, &status) == 0 && !(status.st_mode & S_IWUSR) &&
        fchmodat(dir, ".", (status.st_mode & ALLPERMS) | S_IWUSR, 0) < 0 && errno != EPERM)
        return -1;
    return take_fd(&dir);
}

bool set_aside(const char *path, char new_name[NAME_MAX + 1])
{
    char digits[DIGITS + 1];
    AUTO_CLOSE int dir = open_writable_folder(path);
    return dir >= 0 && text_random(digits, sizeof(digits), NULL) == 0 &&
           text_print(new_name, NAME_MAX + 1, "%.*s" MARK "%s", (int)MAX_STEM_BYTES, path_name(path), digits) &&
           renameat(dir, path_name(path), dir, new_name) == 0;
}

bool set_aside_is_name(const char *name)
{
    const char *last_dot = strrchr(name, '.');
    const char *digits = last_dot ? text_after(last_dot, MARK) : NULL;
    return digits && strspn(digits, "0123456789abcdef") == DIGITS && !digits[DIGITS];
}

static bool write_draft(struct draft *draft, int dir, const struct guard_contents *contents)
{
    if (S_ISLNK(contents->mode))
        return draft_link(draft, dir, contents->bytes.data) == 0;
    return draft_open(draft, dir, 0600) == 0 && write_all(draft->fd, contents->bytes.data, contents->bytes.size) == 0 &&
           fchmod(draft->fd, contents->mode & ACCESSPERMS) == 0;
}

bool set_aside_put_back(const char *path, const struct guard_contents *contents)
{
    AUTO_CLOSE int dir = open_writable_folder(path);
    AUTO(draft_drop) struct draft draft = NO_DRAFT;
    return dir >= 0 && write_draft(&draft, dir, contents) && draft_publish(&draft, path_name(path)) == 0;
}
