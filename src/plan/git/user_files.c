#include "plan/git/user_files.h"

#include "plan/git/allowed_keys.h"
#include "plan/git/config_reader.h"
#include "plan/guard_rules.h"

#include <string.h>

enum { MAX_HOOKS = 256, MAX_COMMAND_WORDS = 64 };

static void add_rule(struct planner *planner, enum guard_rule_kind kind, const char *real, const char *pattern)
{
    AUTO(strings_free) struct strings paths = { 0 };
    planner_find_visible(planner, real, false, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        /* A mount that protects it already is dropped where there is a broker or a stage. */
        const struct entry *holder = view_find(&planner->plan->view, paths.items[i]);
        if (holder->writable || holder->origin == ORIGIN_PROTECT)
            guard_rules_add_as(planner->plan, kind, ORIGIN_PROTECT, paths.items[i], pattern);
    }
}

static void add_links(struct planner *planner, const struct resolution *found)
{
    for (size_t i = 0; i < found->links.count; i++)
        add_rule(planner, RULE_HOLD, found->links.items[i], "");
}

void git_user_files_note_config(struct planner *planner, const struct resolution *found)
{
    add_links(planner, found);
    add_rule(planner, RULE_GIT_CONFIG, found->real, "");
}

static void note_program(struct planner *planner, const char *folder, const char *name)
{
    AUTO_RESOLUTION found;
    if (resolve_in(folder, name, &found) && !S_ISREG(found.status.st_mode))
        return;
    add_links(planner, &found);
    add_rule(planner, RULE_HOLD, found.real, "");
}

/* Each hook may be a link into the workspace, as managers of dot-files make them. */
static void note_folder(struct planner *planner, const char *folder, const char *name)
{
    static const char *const hooks[] = { "/pre-*",      "/post-*",     "/*-msg",
                                         "/update",     "/*-receive",  "/push-*",
                                         "/p4-*",       "/*-validate", "/reference-transaction",
                                         "/fsmonitor-*" };
    AUTO_RESOLUTION found;
    bool exists = resolve_in(folder, name, &found);
    add_links(planner, &found);
    if (!text_equal(found.real, planner->plan->workspace))
        add_rule(planner, RULE_HOLD, found.real, "");
    for (size_t i = 0; text_equal(found.real, planner->plan->workspace) && i < COUNT_OF(hooks); i++)
        add_rule(planner, RULE_HOLD, found.real, hooks[i]);
    AUTO_CLOSEDIR DIR *listing = exists && S_ISDIR(found.status.st_mode) ? host_lookup_listing(found.real) : NULL;
    struct dirent *entry;
    for (size_t i = 0; listing && i < MAX_HOOKS && (entry = host_lookup_next(listing, found.real)); i++)
        if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
            note_program(planner, found.real, entry->d_name);
}

/* Any word of a command line may be the script, as in "sh ~/dotfiles/pager.sh". */
static void note_command(struct planner *planner, const char *line)
{
    static const char separators[] = " \t\n;&|()<>=!`'\"";
    static const char *const homes[] = { "~/", "$HOME/", "${HOME}/" };
    char word[PATH_MAX];
    /* Some keys take a path as it is, with its spaces. */
    if (line[0] == '/' && strchr(line, ' '))
        note_program(planner, "/", line);
    for (size_t count = 0; *(line += strspn(line, separators)) && count < MAX_COMMAND_WORDS; count++) {
        size_t length = strcspn(line, separators);
        bool fits = text_print(word, sizeof(word), "%.*s", (int)length, line);
        line += length;
        if (fits && word[0] == '/' && !text_after(word, "/dev/"))
            note_program(planner, "/", word);
        for (size_t i = 0; fits && planner->host_home[0] && i < COUNT_OF(homes); i++)
            if (text_after(word, homes[i]))
                note_program(planner, planner->host_home, text_after(word, homes[i]));
    }
}

static bool names_program(const char *key)
{
    static const char *const endings[] = { ".fsmonitor", ".askpass", ".gitproxy", ".helper",     ".program",
                                           ".cmd",       "command",  "hook",      ".uploadpack", ".receivepack" };
    enum git_key_kind kind = git_key_kind(key);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(key, endings[i]))
            return true;
    return kind == GIT_KEY_ALIAS || kind == GIT_KEY_COMMAND || kind == GIT_KEY_INTERACTIVE ||
           (kind != GIT_KEY_INCLUDE && text_ends_with(key, ".path"));
}

/* An include's path comes made absolute, and is followed by the reader. */
static void note_setting(void *context, const char *key, const char *value)
{
    struct planner *planner = context;
    char path[PATH_MAX];
    bool is_hooks = strcmp(key, "core.hookspath") == 0;
    bool is_anchored = value[0] == '/' || text_after(value, "~/");
    if (strcmp(key, "include.path") == 0 && value[0] == '/') {
        AUTO_RESOLUTION found;
        resolve(value, &found);
        git_user_files_note_config(planner, &found);
    } else if (is_hooks && value[0] && !is_anchored) {
        guard_rules_add_as(planner->plan, RULE_HOOKS_PATH, ORIGIN_PROTECT, "/", value);
    } else if (is_hooks || strcmp(key, "init.templatedir") == 0) {
        if (!is_anchored || !gitconfig_locate(value, "/", planner->host_home, path))
            return;
        note_folder(planner, path, "");
        if (!is_hooks)
            note_folder(planner, path, "hooks");
    } else if (strchr(value, '/') && names_program(key)) {
        note_command(planner, value);
    }
}

void git_user_files_read_config(struct planner *planner, const char *path)
{
    note_setting(planner, "include.path", path);
    gitconfig_read_with_includes(path, planner->host_home, note_setting, planner);
}

void git_user_files_note_setting(struct planner *planner, const char *from, const char *key, const char *value)
{
    char path[PATH_MAX];
    const char *optional = text_after(value, ":(optional)");
    value = optional ? optional : value;
    if (git_key_kind(key) != GIT_KEY_INCLUDE)
        note_setting(planner, key, value);
    else if (gitconfig_locate(value, from ? from : "/", planner->host_home, path))
        git_user_files_read_config(planner, path);
}
