#include "guest/linux/learn/mentions.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/learn/known_paths.h"
#include "guest/linux/learn/learner_link.h"
#include "os/locate.h"

#include <fcntl.h>
#include <string.h>

#define PYTHON_CACHE "/__pycache__/"

enum { MAX_FILE_BYTES = 32 << 20, MAX_TOTAL_BYTES = 256 << 20 };

static struct strings names;
static bool is_told[LEARN_MAX_VARIABLES];
static size_t scanned_bytes;

void mentions_watch(struct strings *list)
{
    names = *list;
    *list = (struct strings){ 0 };
}

static void tell(void *path, size_t index)
{
    if (index >= LEARN_MAX_VARIABLES || is_told[index])
        return;
    is_told[index] = true;
    learner_link_tell(LEARN_MENTION, (uint32_t)index, path);
}

static void scan(const char *path)
{
    AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    size_t size = status.st_size < MAX_FILE_BYTES ? (size_t)status.st_size : MAX_FILE_BYTES;
    AUTO_FREE char *text = malloc(size + 1);
    ssize_t got = text ? read(fd, text, size) : -1;
    if (got <= 0)
        return;
    scanned_bytes += (size_t)got;
    learn_find_names(&names, cursor_over(text, (size_t)got), tell, (void *)path);
}

/* Python reads the compiled file in place of the source, and in that one word runs into the next. */
static const char *source_of(const char *path, char out[PATH_MAX])
{
    const char *cache = strstr(path, PYTHON_CACHE);
    const char *name = cache ? cache + strlen(PYTHON_CACHE) : NULL;
    if (!name || !text_print(out, PATH_MAX, "%.*s/%.*s.py", (int)(cache - path), path, (int)strcspn(name, "."), name))
        return path;
    return out;
}

void mentions_scan(const char *path)
{
    char source[PATH_MAX];
    if (!names.count || scanned_bytes >= MAX_TOTAL_BYTES || strstr(path, "/.git/objects/"))
        return;
    struct known_path *known = known_path_get(path);
    if (!known || known->is_scanned)
        return;
    known->is_scanned = true;
    scan(source_of(path, source));
}
