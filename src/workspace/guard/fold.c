#include "workspace/guard/fold.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

/* From Unicode's case folding. */
static const char *const folds[][2] = {
    { "\u017f", "s" },   { "\u212a", "k" },  { "\u00df", "ss" }, { "\u1e9e", "ss" },
    { "\ufb00", "ff" },  { "\ufb01", "fi" }, { "\ufb02", "fl" }, { "\ufb03", "ffi" },
    { "\ufb04", "ffl" }, { "\ufb05", "st" }, { "\ufb06", "st" },
};

/* The joiners, the marks of direction and the byte order mark, which HFS+ ignores. */
static bool is_ignored(const char *text)
{
    const uint8_t *bytes = (const uint8_t *)text;
    if ((bytes[0] & 0xf0) != 0xe0 || text_utf8_length(text, strnlen(text, 3)) != 3)
        return false;
    unsigned code = (bytes[0] & 0x0fU) << 12 | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU);
    return (code >= 0x200c && code <= 0x200f) || (code >= 0x202a && code <= 0x202e) ||
           (code >= 0x206a && code <= 0x206f) || code == 0xfeff;
}

/* Folds one character that is not ASCII, or copies one byte of it. Returns how many bytes it took. */
static size_t fold_character(const char *text, char **out)
{
    if (is_ignored(text))
        return 3;
    for (size_t i = 0; i < COUNT_OF(folds); i++) {
        if (text[0] == folds[i][0][0] && text_after(text, folds[i][0])) {
            *out = stpcpy(*out, folds[i][1]);
            return strlen(folds[i][0]);
        }
    }
    *(*out)++ = *text;
    return 1;
}

void fold_path(const char *path, char out[PATH_MAX])
{
    const char *end = path + strnlen(path, PATH_MAX - 1);
    char *name = out;
    if (*end)
        end -= 3; /* so that the last character fits */
    for (;;) {
        if (path >= end || *path == '/') {
            while (out > name + 1 && out[-1] == '.')
                out--;
            if (path >= end)
                break;
            *out++ = *path++;
            name = out;
        } else if ((uint8_t)*path >= 0x80) {
            path += fold_character(path, &out);
        } else {
            *out++ = (char)(*path >= 'A' && *path <= 'Z' ? *path - 'A' + 'a' : *path);
            path++;
        }
    }
    *out = '\0';
}

bool fold_is_named(const char *path, const char *name)
{
    char key[PATH_MAX];
    fold_path(path_name(path), key);
    return strcmp(key, name) == 0;
}

const char *fold_counterpart(const char *from, size_t offset, const char *to)
{
    if (!from[offset])
        return to + strlen(to);
    for (const char *slash = from; (slash = strchr(slash, '/')) && slash < from + offset; slash++) {
        to += strcspn(to, "/");
        to += *to == '/';
    }
    return to;
}

const char *fold_relative(const char *path, const char *folder)
{
    char path_key[PATH_MAX];
    char folder_key[PATH_MAX];
    fold_path(path, path_key);
    fold_path(folder, folder_key);
    const char *rest = path_relative(path_key, folder_key);
    return rest ? fold_counterpart(path_key, (size_t)(rest - path_key), path) : NULL;
}
