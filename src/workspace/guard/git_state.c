#include "workspace/guard/git_state.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/git/config_file.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/index_format.h"
#include "workspace/guard/index_paths.h"
#include "workspace/guard/match.h"

#include <string.h>

enum { MAX_VARIANT_DIGITS = 4 };

static bool is_index(const char *name)
{
    char folded[PATH_MAX];
    fold_path(name, folded);
    return text_equal(folded, "index") || (text_after(folded, "sharedindex.") && !strchr(folded, '/'));
}

bool git_state_is_listed(const char *name)
{
    return strcasecmp(name, "MERGE_RR") == 0 || strcasecmp(name, "sequencer/opts") == 0 || is_index(name);
}

size_t git_state_max_bytes(const char *path)
{
    return is_index(path_name(path)) ? INDEX_MAX_BYTES : GUARD_MAX_FILE_BYTES;
}

/* Each entry is "ID[.VARIANT]\tPATH" and a NUL. After a commit, rerere merges a recorded resolution into PATH, through
 * links too. With a negative variant it does so to any file, and otherwise only to one that has conflict markers. */
static bool has_plain_variants(const struct buffer *entries)
{
    for (size_t at = 0; at < entries->size; at += strlen(entries->data + at) + 1) {
        const char *rest = entries->data + at + strspn(entries->data + at, "0123456789abcdef");
        size_t digits = *rest == '.' ? strspn(++rest, "0123456789") : 0;
        if (digits > MAX_VARIANT_DIGITS || rest[digits] != '\t')
            return false;
    }
    return true;
}

/* Git runs "git-merge-STRATEGY", which with a slash is a file of the work tree. */
static void note_option(void *context, const char *key, const char *value)
{
    *(bool *)context |= text_equal(key, "options.strategy") && strchr(value, '/');
}

static bool has_plain_strategy(const struct buffer *options)
{
    bool names_a_file = options->size && memchr(options->data, 0, options->size);
    gitconfig_parse(cursor_over(options->data, options->size), note_option, &names_a_file);
    return !names_a_file;
}

bool git_state_is_harmless(const char *path, const struct buffer *contents)
{
    if (is_index(path_name(path)))
        return !contents->size || index_paths_are_plain(contents);
    if (fold_is_named(path, "merge_rr"))
        return has_plain_variants(contents);
    return fold_is_named(path, "opts") && has_plain_strategy(contents);
}
