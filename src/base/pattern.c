#include "base/pattern.h"

#include "base/scope.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *name;
    int (*has)(int);
} classes[] = {
    { "alnum", isalnum }, { "alpha", isalpha }, { "blank", isblank }, { "cntrl", iscntrl },
    { "digit", isdigit }, { "graph", isgraph }, { "lower", islower }, { "print", isprint },
    { "punct", ispunct }, { "space", isspace }, { "upper", isupper }, { "xdigit", isxdigit },
};

static unsigned char other_case(unsigned char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z' ? byte ^ 0x20 : byte;
}

/* For "[:name:]" at `at`: returns its end, or NULL if there is no such class. */
static const char *read_class(const char *at, unsigned char byte, bool *found)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        size_t length = strlen(classes[i].name);
        if (strncmp(at + 2, classes[i].name, length) == 0 && strncmp(at + 2 + length, ":]", 2) == 0) {
            *found |= byte < 0x80 && classes[i].has(byte); /* whatever the locale */
            return at + length + 4;
        }
    }
    return NULL;
}

static bool starts_class(const char *at)
{
    size_t length = at[0] == '[' && at[1] == ':' ? strspn(at + 2, "abcdefghijklmnopqrstuvwxyz") : 0;
    return length && strncmp(at + 2 + length, ":]", 2) == 0;
}

static const char *read_byte(const char *at, unsigned char *byte)
{
    at += *at == '\\';
    *byte = (unsigned char)*at;
    return *at ? at + 1 : NULL;
}

/* `at` is the first member of a set. Returns the end of the set, or NULL. */
static const char *read_members(const char *at, unsigned char byte, bool *found)
{
    do {
        unsigned char low = 0;
        if (starts_class(at)) {
            at = read_class(at, byte, found);
        } else if ((at = read_byte(at, &low))) {
            unsigned char high = low;
            if (at[0] == '-' && at[1] != ']')
                at = read_byte(at + 1, &high);
            *found |= byte == low || (byte >= low && byte <= high);
        }
    } while (at && *at != ']');
    return at ? at + 1 : NULL;
}

/* Reads what stands for one byte. Returns its end, or NULL if it is malformed. */
static const char *read_element(const char *at, unsigned char byte, unsigned flags, bool *matches)
{
    unsigned char other = flags & PATTERN_ANY_CASE ? other_case(byte) : byte;
    if (*at != '[') {
        unsigned char wanted;
        const char *end = read_byte(at, &wanted);
        *matches = *at == '?' || wanted == byte || wanted == other;
        return end;
    }
    bool negated = at[1] == '!' || at[1] == '^';
    bool found = false;
    const char *end = read_members(at + 1 + negated, byte, &found);
    if (other != byte)
        read_members(at + 1 + negated, other, &found);
    *matches = found != negated;
    return end;
}

static bool ends_part(const char *at)
{
    return !at[0] || at[0] == '/' || (at[0] == '\\' && at[1] == '/');
}

/* A part is what stands for one name. `at` is the end of one. */
static const char *next_part(const char *at)
{
    return at + (at[0] == '\\' ? 2 : at[0] == '/');
}

static bool ends_name(const char *at)
{
    return !*at || *at == '/';
}

static const char *next_name(const char *name)
{
    name += strcspn(name, "/");
    return name + (*name == '/');
}

/* Returns the end of the part if it matches the name, or NULL. Only the last star ever needs to take more. */
static const char *match_name(const char *part, const char *name, unsigned flags)
{
    const char *after_star = NULL;
    const char *star_took = NULL;
    for (;;) {
        bool matches = false;
        if (*part == '*') {
            after_star = ++part;
            star_took = name;
            continue;
        }
        if (ends_name(name))
            return ends_part(part) ? part : NULL;
        if (!ends_part(part) && !(part = read_element(part, (unsigned char)*name, flags, &matches)))
            return NULL;
        if (!matches && !after_star)
            return NULL;
        part = matches ? part : after_star;
        name = matches ? name + 1 : ++star_took;
    }
}

/* Whether the part stands for any number of folders. At the end, two stars cover no more than one does. */
static bool is_any_folders(const char *part)
{
    const char *end = part + strspn(part, "*");
    return end - part >= 2 && ends_part(end) && *next_part(end);
}

static const char *skip_any_folders(const char *part)
{
    while (is_any_folders(part))
        part = next_part(part + strspn(part, "*"));
    return part;
}

/* Returns the first part that stands for a name. With `floats`, that may be at any depth. */
static const char *first_part(const char *pattern, bool *floats)
{
    const char *slash = strchr(pattern, '/');
    const char *start = pattern + (*pattern == '/');
    *floats = !slash || !slash[1] || is_any_folders(start);
    return skip_any_folders(start);
}

bool pattern_has_wildcard(const char *text)
{
    return strpbrk(text, "*?[");
}

bool pattern_is_valid(const char *pattern)
{
    for (bool matches; pattern && *pattern;)
        pattern = read_element(pattern, 0, 0, &matches);
    return pattern;
}

/* As with stars in a name, only the last "**" ever needs to take more. */
size_t pattern_match_length(const char *pattern, const char *path, unsigned flags)
{
    bool floats;
    const char *part = first_part(pattern, &floats);
    const char *after_stars = floats ? part : NULL;
    const char *stars_took = path;
    size_t longest = 0;
    for (const char *name = path; *name;) {
        const char *end = match_name(part, name, flags);
        const char *name_end = name + strcspn(name, "/");
        if (end && *next_part(end)) {
            name = next_name(name);
            part = skip_any_folders(next_part(end));
            if (part != next_part(end)) {
                after_stars = part;
                stars_took = name;
            }
            continue;
        }
        if (end && (!*end || *name_end || (flags & PATTERN_IS_FOLDER)))
            longest = (size_t)(name_end - path);
        if (!after_stars)
            break;
        part = after_stars;
        name = stars_took = next_name(stars_took);
    }
    return longest;
}

bool pattern_covers(const char *pattern, const char *path, unsigned flags)
{
    return pattern_match_length(pattern, path, flags) > 0;
}

/* Whether the parts agree with the names until either run out, or any folders may follow. */
static bool agrees(const char *part, const char *name, unsigned flags)
{
    for (; *part && *name && !is_any_folders(part); name = next_name(name)) {
        const char *end = match_name(part, name, flags);
        if (!end)
            return false;
        part = next_part(end);
    }
    return true;
}

bool pattern_depends_on(const char *pattern, const char *path, unsigned flags)
{
    bool floats;
    const char *part = first_part(pattern, &floats);
    const char *name = path;
    do {
        if (agrees(part, name, flags))
            return true;
    } while (floats && *(name = next_name(name)));
    return false;
}

bool pattern_reaches_into(const char *pattern, const char *path, unsigned flags)
{
    bool floats;
    const char *part = first_part(pattern, &floats);
    return floats || agrees(part, path, flags);
}

enum { AT_THIS_DEPTH = 1, AT_ANY_DEPTH = 2 };

/* `waiting` tells for each offset in the pattern whether a part starts there that the next name may match. */
static void pass_name(const char *pattern, size_t length, const char *name, unsigned char *waiting)
{
    for (size_t i = length; i-- > 0;) {
        const char *end = waiting[i] ? match_name(pattern + i, name, 0) : NULL;
        waiting[i] &= AT_ANY_DEPTH;
        if (!end)
            continue;
        const char *next = skip_any_folders(next_part(end));
        waiting[next - pattern] |= next == next_part(end) ? AT_THIS_DEPTH : AT_ANY_DEPTH;
    }
}

void pattern_descend(const char *pattern, const char *path, struct strings *patterns)
{
    bool floats;
    const char *first = first_part(pattern, &floats);
    size_t length = strlen(first);
    AUTO_FREE unsigned char *waiting = calloc(length + 1, 1);
    patterns->failed |= !waiting;
    if (!waiting)
        return;
    waiting[0] = floats ? AT_ANY_DEPTH : AT_THIS_DEPTH;
    for (const char *name = path; *name; name = next_name(name))
        pass_name(first, length, name, waiting);
    for (size_t i = 0; i < length; i++)
        if (waiting[i])
            strings_add_format(patterns, "%s/%s", waiting[i] & AT_ANY_DEPTH ? "**" : "", first + i);
}
