#include "base/path_words.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { ESC = 0x1b };

/* GNU programs quote with U+2018 and U+2019. */
static size_t quote_length(const char *at, const char *end)
{
    if (end - at >= 3 && (memcmp(at, "\u2018", 3) == 0 || memcmp(at, "\u2019", 3) == 0))
        return 3;
    return *at == '\'' || *at == '"' || *at == '`';
}

static size_t separator_length(const char *at, const char *end)
{
    if (*at == ESC && end - at > 1 && at[1] == '[') { /* a colour */
        const char *last = at + 2;
        while (last < end - 1 && *last >= ' ' && *last < '@')
            last++;
        return (size_t)((last < end ? last + 1 : end) - at);
    }
    return (unsigned char)*at <= ' ' || strchr("()[]<>,;:=|&", *at) ? 1 : quote_length(at, end);
}

static size_t prefix_length(const char *text, size_t size)
{
    if (size < 3)
        return 0;
    bool is_option = text[0] == '-' && isalpha((unsigned char)text[1]) && strchr("/.~$", text[2]);
    return is_option || memcmp(text, "#!", 2) == 0 ? 2 : 0;
}

void path_words_take(const struct path_words *words, const char *text, size_t size)
{
    static const char *const homes[] = { "~/", "$HOME/", "${HOME}/" };
    char word[PATH_MAX];
    char path[PATH_MAX];
    size_t prefix = prefix_length(text, size);
    if (size - prefix < 2 || size >= sizeof(word))
        return;
    *(char *)mempcpy(word, text + prefix, size - prefix) = '\0';
    const char *folder = word[0] == '/' || text_after(word, "../") ? words->folder : NULL;
    const char *name = word;
    for (size_t i = 0; !folder && i < COUNT_OF(homes); i++)
        if ((name = text_after(word, homes[i])))
            folder = words->home;
    if (!folder && words->takes_any) {
        folder = words->folder;
        name = word;
    }
    /* Two slashes are what is left of a URL. */
    if (!folder || text_after(word, "//") || strpbrk(name, "$*\n") || !path_join(path, folder, name))
        return;
    path_clean(path);
    words->found(words->owner, path);
}

/* Returns where the quoted text ends, if it has a space and so would not be found as a word. */
static const char *end_of_quoted(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && at - start < PATH_MAX && *at != '\n' && !quote_length(at, end))
        at++;
    return at < end && quote_length(at, end) && memchr(start, ' ', (size_t)(at - start)) ? at : NULL;
}

void path_words_find(const struct path_words *words, const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *at = text; at < end;) {
        size_t gap = separator_length(at, end);
        const char *stop = gap && quote_length(at, end) ? end_of_quoted(at + gap, end) : NULL;
        if (stop)
            path_words_take(words, at + gap, (size_t)(stop - at - gap));
        if (gap) {
            at += gap;
            continue;
        }
        for (stop = at; stop < end && !separator_length(stop, end);)
            stop++;
        bool ends_sentence = stop - at > 2 && stop[-1] == '.' && stop[-2] != '.';
        path_words_take(words, at, (size_t)(stop - at) - ends_sentence);
        at = stop;
    }
}
