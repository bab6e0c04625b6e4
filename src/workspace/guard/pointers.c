#include "workspace/guard/pointers.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "workspace/guard/fold.h"

#include <string.h>

enum { MAX_POINTER_BYTES = 1 << 20 }; /* git's own limit */

bool pointers_parse(const char *path, const struct buffer *bytes, char out[PATH_MAX])
{
    const char *prefix = fold_is_named(path, ".git") ? "gitdir: " : "";
    size_t start = strlen(prefix);
    size_t end = bytes->size;
    while (end && (bytes->data[end - 1] == '\n' || bytes->data[end - 1] == '\r'))
        end--;
    if (end <= start || memcmp(bytes->data, prefix, start) != 0)
        return false;
    return text_print(out, PATH_MAX, "%.*s", (int)(end - start), bytes->data + start);
}

int pointers_follow(const struct guard *guard, const char *folder, const char *name, struct way *way)
{
    char text[PATH_MAX];
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (lookahead_resolve(guard, folder, name, way) < 0)
        return errno == ELOOP ? 0 : -1;
    if (lookahead_read(guard, way->path, MAX_POINTER_BYTES, &bytes) < 0)
        return errno == EISDIR || S_ISDIR(lookahead_type(guard, way->path, "")) || way->link_count ? 1
               : lookahead_is_absent(errno) || errno == EFBIG                                      ? 0
                                                                                                   : -1;
    if (!pointers_parse(name, &bytes, text))
        return 0;
    AUTO(strings_free) struct strings steps = way->steps;
    unsigned link_count = way->link_count;
    way->steps = (struct strings){ 0 };
    int status = lookahead_resolve(guard, folder, text, way);
    int cause = errno;
    strings_add_all(&way->steps, &steps);
    way->link_count += link_count;
    errno = way->steps.failed ? ENOMEM : cause;
    return way->steps.failed || (status < 0 && cause != ELOOP) ? -1 : status == 0;
}

bool pointers_find_common(const struct guard *guard, const char *work_tree, char out[PATH_MAX])
{
    AUTO_WAY(way);
    if (pointers_follow(guard, work_tree, ".git", &way) <= 0)
        return false;
    stpcpy(out, way.path);
    if (!S_ISDIR(lookahead_type(guard, out, "commondir")) && pointers_follow(guard, out, "commondir", &way) > 0)
        stpcpy(out, way.path);
    return true;
}
