#include "plan/resolve.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/host_lookup.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

/* Replaces the link at found->real by its text, at the front of `pending`. Returns 0 or an errno. */
static int follow(struct resolution *found, char pending[PATH_MAX], const char *rest)
{
    char text[PATH_MAX];
    char joined[PATH_MAX];
    ssize_t length = readlink(found->real, text, sizeof(text) - 1);
    if (length < 0)
        return host_lookup_failed(found->real, errno);
    text[length] = '\0';
    if (found->links.count == MAX_LINKS)
        return ELOOP;
    strings_add(&found->links, found->real);
    strings_add(&found->link_texts, text);
    if (found->links.failed || found->link_texts.failed)
        return host_lookup_failed(found->real, ENOMEM);
    if (!text_print(joined, sizeof(joined), "%s%s", text, rest))
        return ENAMETOOLONG;
    memcpy(pending, joined, strlen(joined) + 1);
    path_to_parent(found->real);
    if (text[0] == '/')
        found->real[1] = '\0';
    return 0;
}

static bool descend(char real[PATH_MAX], const char *name, size_t length)
{
    size_t used = real[1] ? strlen(real) : 0;
    if (used + length + 2 > PATH_MAX)
        return false;
    real[used] = '/';
    memcpy(real + used + 1, name, length);
    real[used + 1 + length] = '\0';
    return true;
}

bool resolve_in(const char *folder, const char *name, struct resolution *found)
{
    char pending[PATH_MAX];
    bool known = false; /* whether `status` is that of `real` */
    memcpy(found->real, "/", 2);
    found->links = found->link_texts = (struct strings){ 0 };
    found->status = (struct stat){ 0 };
    found->cause = path_join(pending, folder, name) ? 0 : ENAMETOOLONG;
    for (const char *at = pending; *(at += strspn(at, "/"));) {
        const char *part = at;
        size_t length = strcspn(at, "/");
        at += length;
        if (length == 1 && part[0] == '.')
            continue;
        if (length == 2 && part[0] == '.' && part[1] == '.') {
            path_to_parent(found->real);
            known = false;
        } else if (!descend(found->real, part, length)) {
            found->cause = ENAMETOOLONG;
        } else if (!found->cause && host_lookup_status(found->real, &found->status) < 0) {
            found->cause = errno;
        } else if (!found->cause) {
            known = !S_ISLNK(found->status.st_mode);
            if (!known && (found->cause = follow(found, pending, at)) == 0)
                at = pending;
        }
    }
    if (!found->cause && !known && host_lookup_status(found->real, &found->status) < 0)
        found->cause = errno;
    return found->cause == 0;
}

bool resolve(const char *path, struct resolution *found)
{
    return resolve_in("/", path, found);
}

void resolution_free(struct resolution *found)
{
    strings_free(&found->links);
    strings_free(&found->link_texts);
}
