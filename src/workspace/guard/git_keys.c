#include "workspace/guard/git_keys.h"

#include "base/scope.h"
#include "base/text.h"
#include "plan/git/config_file.h"
#include "workspace/guard/git_keys_list.h"

#include <string.h>

/* A long subsection is repeated in each of its keys, so that a small file can hold far more than its size. */
enum { MAX_SETTINGS = 100000, MAX_SETTINGS_BYTES = 8 * GITCONFIG_MAX_BYTES };

struct setting {
    char *key; /* owns the value too */
    const char *value;
    size_t start, end; /* in the text */
    bool is_last;      /* of its key: for most keys, only that one counts */
};

struct config {
    struct setting *settings; /* in the order of the text */
    struct setting **by_key;
    size_t count;
};

static void config_free(struct config *config)
{
    for (size_t i = 0; i < config->count; i++)
        free(config->settings[i].key);
    free(config->settings);
    free(config->by_key);
}

static int compare_settings(const void *left, const void *right)
{
    const struct setting *a = *(struct setting *const *)left;
    const struct setting *b = *(struct setting *const *)right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a > b) - (a < b);
}

static bool sort_settings(struct config *config)
{
    if (!(config->by_key = calloc(config->count + 1, sizeof(struct setting *))))
        return false;
    for (size_t i = 0; i < config->count; i++)
        config->by_key[i] = &config->settings[i];
    qsort(config->by_key, config->count, sizeof(struct setting *), compare_settings);
    for (struct setting **at = config->by_key; *at; at++)
        at[0]->is_last = !at[1] || strcmp(at[0]->key, at[1]->key) != 0;
    return true;
}

/* When it fails, `config` has the settings before the fault, unsorted. */
static bool config_read(const struct buffer *text, struct config *config)
{
    if (text->failed || text->size > GITCONFIG_MAX_BYTES || (text->size && memchr(text->data, 0, text->size)))
        return false;
    AUTO(gitconfig_reader_free) struct gitconfig_reader reader = gitconfig_reader(cursor_over(text->data, text->size));
    size_t bytes = 0;
    while (gitconfig_next(&reader)) {
        char *pair = text_format("%s%c%s", reader.key, 0, reader.value);
        bytes += strlen(reader.key) + strlen(reader.value);
        bool fits = pair && bytes <= MAX_SETTINGS_BYTES && config->count < MAX_SETTINGS;
        struct setting *setting = fits ? array_append(&config->settings, &config->count, sizeof(*setting)) : NULL;
        if (!setting) {
            free(pair);
            return false;
        }
        const char *value = reader.value == gitconfig_no_value ? gitconfig_no_value : pair + strlen(pair) + 1;
        *setting =
            (struct setting){ pair, value, text->size - reader.left_before, text->size - reader.text.left, false };
    }
    return !reader.failed && sort_settings(config);
}

static bool same_value(const struct setting *a, const struct setting *b)
{
    return (a->value == gitconfig_no_value) == (b->value == gitconfig_no_value) && strcmp(a->value, b->value) == 0;
}

/* Where the key's settings start in `by_key`, or would. */
static struct setting **find_key(const struct config *config, const char *key)
{
    size_t low = 0;
    for (size_t high = config->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(config->by_key[middle]->key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return config->by_key + low;
}

static bool has_key(struct setting *const *at, const char *key)
{
    return *at && strcmp((*at)->key, key) == 0;
}

static bool key_differs(const struct config *a, const struct config *b, const char *key)
{
    struct setting **left = find_key(a, key);
    struct setting **right = find_key(b, key);
    for (; has_key(left, key) && has_key(right, key); left++, right++)
        if (!same_value(*left, *right))
            return true;
    return has_key(left, key) || has_key(right, key);
}

static bool is_listed(const struct setting *setting)
{
    return git_keys_list_has(setting->key, setting->value);
}

static bool is_work_tree(const struct setting *setting)
{
    return strcmp(setting->key, "core.worktree") == 0;
}

/* Git removes and renames these sections whole. */
static bool is_in_named_section(const char *key)
{
    return (text_after(key, "remote.") || text_after(key, "branch.") || text_after(key, "submodule.")) &&
           strchr(key, '.') != strrchr(key, '.');
}

/* Whether `new` is `old`, if perhaps of a remote or a branch that has been renamed. */
static bool is_kept(const struct setting *old, const struct setting *new)
{
    if (!same_value(old, new) || (new->is_last && !old->is_last))
        return false;
    return strcmp(old->key, new->key) == 0 ||
           (is_in_named_section(old->key) && is_in_named_section(new->key) && old->key[0] == new->key[0] &&
            old->key[0] != 's' && strcmp(strrchr(old->key, '.'), strrchr(new->key, '.')) == 0);
}

static bool can_be_dropped(const struct setting *setting)
{
    return is_work_tree(setting) || is_in_named_section(setting->key) || is_listed(setting);
}

/* What is not listed must all have been there, in that order: an include overrides only what stands before it. Nor may
 * it go, as it may have switched off something that another file sets. */
static bool keeps_unlisted(const struct config *old, const struct config *new)
{
    size_t next = 0;
    for (size_t i = 0; i < new->count; i++) {
        const struct setting *setting = &new->settings[i];
        if (is_work_tree(setting) || is_listed(setting))
            continue;
        while (next < old->count && (!is_kept(&old->settings[next], setting) || is_listed(&old->settings[next])))
            if (!can_be_dropped(&old->settings[next++]))
                return false;
        if (next++ == old->count)
            return false;
    }
    while (next < old->count)
        if (!can_be_dropped(&old->settings[next++]))
            return false;
    return true;
}

/* With remote.NAME.vcs, every URL is an argument to a helper, and may be a command line. */
static bool keeps_helper_urls(const struct config *old, const struct config *new)
{
    bool has_helper = false;
    bool changes_url = false;
    for (size_t i = 0; i < new->count; i++) {
        const struct setting *setting = &new->settings[i];
        bool is_remote = text_after(setting->key, "remote.");
        has_helper |= is_remote && text_ends_with(setting->key, ".vcs");
        if (setting->is_last && (is_remote || text_after(setting->key, "url.")))
            changes_url |= key_differs(old, new, setting->key);
    }
    return !has_helper || !changes_url;
}

/* Git looks for these in the work tree, or for a bare repository in the git folder. An include may hold one. */
static bool depends_on_work_tree(const struct config *config)
{
    for (size_t i = 0; i < config->count; i++) {
        const struct setting *setting = &config->settings[i];
        if (text_after(setting->key, "include") ||
            (strcmp(setting->key, "core.hookspath") == 0 && setting->value[0] != '/'))
            return true;
    }
    return false;
}

static bool accepts_work_tree(const struct config *old, const struct config *new, git_keys_work_tree_check *check,
                              void *context)
{
    bool moves = key_differs(old, new, "core.worktree");
    if ((moves || key_differs(old, new, "core.bare")) && depends_on_work_tree(new))
        return false;
    struct setting **at = find_key(new, "core.worktree");
    return !moves || !has_key(at, "core.worktree") || ((*at)->is_last && check && check(context, (*at)->value));
}

/* Only a continued value can start a line so. Rerere would put any text in place of such a conflict (git_state.c). */
static bool has_conflict_marker(const struct buffer *text)
{
    return text->size && strstr(text->data, "\n<");
}

bool git_keys_change_is_harmless(const struct buffer *old, const struct buffer *new, git_keys_work_tree_check *check,
                                 void *context)
{
    AUTO(config_free) struct config before = { 0 };
    AUTO(config_free) struct config after = { 0 };
    return config_read(old, &before) && config_read(new, &after) && !has_conflict_marker(new) &&
           keeps_unlisted(&before, &after) && keeps_helper_urls(&before, &after) &&
           accepts_work_tree(&before, &after, check, context);
}

void git_keys_harmless_part(const struct buffer *config, struct buffer *out)
{
    AUTO(config_free) struct config settings = { 0 };
    config_read(config, &settings);
    for (size_t i = 0; i < settings.count; i++)
        if (is_listed(&settings.settings[i]))
            gitconfig_add(out, settings.settings[i].key, settings.settings[i].value);
}

static bool has_setting(const struct config *config, const struct setting *setting)
{
    for (struct setting **at = find_key(config, setting->key); has_key(at, setting->key); at++)
        if (same_value(*at, setting))
            return true;
    return false;
}

/* Leaves out the settings that `held` no longer has. */
static void copy_remaining(const struct buffer *text, const struct config *current, const struct config *base,
                           const struct config *held, struct buffer *out)
{
    size_t copied = 0;
    for (size_t i = 0; i < current->count; i++) {
        const struct setting *setting = &current->settings[i];
        if (!key_differs(base, held, setting->key))
            continue;
        /* A value that only the user added stays, if it is one of several. */
        struct setting **first = find_key(current, setting->key);
        if (!(*first)->is_last && !has_setting(base, setting) && !has_setting(held, setting))
            continue;
        size_t start = setting->start;
        while (start > copied && (text->data[start - 1] == ' ' || text->data[start - 1] == '\t'))
            start--;
        buffer_add(out, text->data + copied, start - copied);
        if (start > 0 && text->data[start - 1] != '\n')
            buffer_put_u8(out, '\n');
        copied = setting->end;
    }
    if (copied < text->size)
        buffer_add(out, text->data + copied, text->size - copied);
}

static bool same_text(const struct buffer *a, const struct buffer *b)
{
    return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

bool git_keys_merge(const struct buffer *base, const struct buffer *held, const struct buffer *current,
                    struct buffer *out)
{
    AUTO(config_free) struct config before = { 0 };
    AUTO(config_free) struct config after = { 0 };
    AUTO(config_free) struct config now = { 0 };
    if (same_text(base, current)) {
        buffer_add(out, held->size ? held->data : "", held->size);
        return !out->failed;
    }
    if (!config_read(base, &before) || !config_read(held, &after) || !config_read(current, &now))
        return false;
    copy_remaining(current, &now, &before, &after, out);
    /* The last line may be unfinished, or be continued by a backslash. */
    if (out->size && out->data[out->size - 1] != '\n')
        buffer_put_u8(out, '\n');
    if (out->size && (text_ends_with(out->data, "\\\n") || text_ends_with(out->data, "\\\r\n")))
        buffer_put_u8(out, '\n');
    for (size_t i = 0; i < after.count; i++)
        if (key_differs(&before, &after, after.settings[i].key))
            gitconfig_add(out, after.settings[i].key, after.settings[i].value);
    return !out->failed;
}
