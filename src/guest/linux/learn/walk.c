#include "guest/linux/learn/walk.h"

#include "base/path.h"
#include "base/text.h"
#include "guest/linux/calls/caller.h"
#include "guest/linux/learn/copies.h"
#include "guest/linux/learn/known_paths.h"
#include "os/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

static bool look_again(struct walked *walked)
{
    if (lstat(walked->path, &walked->status) < 0)
        return false;
    walked->is_private = copies_are_allowed_on(walked->status.st_dev);
    return true;
}

/* For a folder or link on the way that the end of the walk does not lie beneath. */
static bool go_up(struct walked *walked)
{
    known_path_tell(walked->path, USE_LOOK);
    path_to_parent(walked->path);
    return look_again(walked);
}

static bool go_down(struct walked *walked, const char *name, size_t length)
{
    size_t used = walked->path[1] ? strlen(walked->path) : 0;
    if (!text_print(walked->path + used, PATH_MAX - used, "/%.*s", (int)length, name) ||
        path_within(walked->path, "/proc"))
        return false;
    if (look_again(walked))
        return true;
    if (errno != ENOENT)
        return false;
    walked->status.st_mode = 0;
    return !walked->is_private || !copies_make(walked->path) || look_again(walked);
}

/* Makes `text` the link's own text, and then the `rest` of what it was. */
static bool follow_link(struct walked *walked, char text[PATH_MAX], const char *rest)
{
    char target[PATH_MAX];
    char joined[PATH_MAX];
    if (read_link(AT_FDCWD, walked->path, target) < 0 || !text_print(joined, PATH_MAX, "%s%s", target, rest) ||
        !go_up(walked))
        return false;
    memcpy(text, joined, strlen(joined) + 1);
    if (text[0] == '/')
        memcpy(walked->path, "/", 2);
    return look_again(walked);
}

static bool walk(struct walked *walked, char text[PATH_MAX], bool follows_last)
{
    unsigned links = 0;
    for (const char *at = text; *(at += strspn(at, "/"));) {
        size_t length = strcspn(at, "/");
        bool is_dots = length <= 2 && strncmp(at, "..", length) == 0;
        if (!S_ISDIR(walked->status.st_mode) || !(is_dots ? length == 1 || go_up(walked) : go_down(walked, at, length)))
            return false;
        at += length;
        if (!S_ISLNK(walked->status.st_mode) || (!at[0] && !follows_last))
            continue;
        if (++links > MAX_LINKS || !follow_link(walked, text, at))
            return false;
        at = text;
    }
    return true;
}

static bool find_start(const struct notification *call, const struct path_argument *argument, char out[PATH_MAX])
{
    if (argument->text[0] == '/')
        return memcpy(out, "/", 2);
    return (call ? caller_path_of_fd(call, argument->dir, out) >= 0 : getcwd(out, PATH_MAX) != NULL) && out[0] == '/';
}

bool walk_to(const struct notification *call, const struct path_argument *argument, struct walked *walked)
{
    char text[PATH_MAX];
    memcpy(text, argument->text, strlen(argument->text) + 1);
    return text[0] && find_start(call, argument, walked->path) && look_again(walked) &&
           walk(walked, text, argument->lookup == LOOKUP_FOLLOW);
}

bool walk_to_text(const struct notification *call, const char *path, struct walked *walked)
{
    struct path_argument argument;
    argument.dir = AT_FDCWD;
    argument.lookup = LOOKUP_FOLLOW;
    return text_print(argument.text, PATH_MAX, "%s", path) && walk_to(call, &argument, walked);
}
