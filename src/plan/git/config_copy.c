/* The user's git settings, less credentials, for the private home.
 *
 * Each config file is copied by itself, and the conditions of includeIf are left for git to judge: the command may
 * switch branches, add a remote or enter another repository, and git may have kinds of condition that are new. */
#include "plan/git/settings.h"

#include "plan/git/allowed_keys.h"
#include "plan/git/home_files.h"
#include "plan/git/repository.h"
#include "plan/git/signing.h"
#include "plan/secret_text.h"
#include "plan/secrets.h"
#include "plan/toolchains.h"
#include "policy/words.h"

#include <fnmatch.h>
#include <string.h>

#define FAILING_COMMAND "echo 'cordon: this git setting seems to hold a secret, and is hidden' >&2; false"
#define SYSTEM_CONFIG "/etc/gitconfig"

enum { MAX_VARIABLE_SETTINGS = 256 };

struct settings {
    struct git_files files;
    struct survey *survey;
    bool host_programs; /* the sandbox has the host's system */
    bool same_home;     /* "~" is sure to mean inside what it means here */
    unsigned files_seen;
    bool system_has_secret;
    struct git_signing signing;
};

/* One config file that is being copied. */
struct source {
    struct settings *settings;
    const char *path;
    unsigned depth;
    bool trusted; /* no sandbox could have written it, or a file that leads to it */
    struct buffer copy;
    struct strings *pairs; /* if not NULL, takes the keys and values in place of `copy` */
};

// NOLINTBEGIN(misc-no-recursion): includes go no deeper than GITCONFIG_MAX_DEPTH

static gitconfig_visitor carry_setting;

static void keep(struct source *source, const char *key, const char *value)
{
    if (!source->pairs) {
        gitconfig_add(&source->copy, key, value);
        return;
    }
    strings_add(source->pairs, key);
    strings_add(source->pairs, value);
}

static bool is_writable(const struct survey *survey, const char *real)
{
    for (size_t i = 0; i < survey->writable.count; i++)
        if (path_within(real, survey->writable.items[i]))
            return true;
    return false;
}

/* All that a file which a sandbox could have written may bring in. A config is filtered; any other file is not. */
static bool is_named_as_gits(const struct survey *survey, const char *real, bool is_config)
{
    static const char *const configs[] = { "*gitconfig*", ".config/git/*", NULL };
    static const char *const others[] = { ".gitignore*",         ".gitattributes*",         ".gitmessage*",
                                          ".config/git/*ignore", ".config/git/*attributes", NULL };
    const char *name = survey->host_home[0] ? path_relative(real, survey->host_home) : NULL;
    for (const char *const *pattern = is_config ? configs : others; name && *pattern; pattern++)
        if (fnmatch(*pattern, name, is_config ? 0 : FNM_PATHNAME) == 0)
            return true;
    return false;
}

static void note_left_out(struct survey *survey, const char *path, const char *cause)
{
    strings_add_format(&survey->plan->notices, "git's settings name '%s', which stays hidden since %s; --read shows it",
                       path, cause);
}

/* What a sandbox could have written must not choose which of the user's files go in. */
static bool may_be_planted(const struct source *by, const struct resolution *found, bool is_config)
{
    const struct survey *survey = by->settings->survey;
    if (is_config ? survey_planted_link(survey, found) : survey_writable_link(survey, found))
        return true;
    return !by->trusted && !is_named_as_gits(survey, found->real, is_config) &&
           !(is_config && is_writable(survey, found->real));
}

static bool read_original(const struct source *by, const char *path, const struct resolution *found, bool is_config,
                          struct buffer *text)
{
    struct survey *survey = by->settings->survey;
    const char *cause = NULL;
    if (!S_ISREG(found->status.st_mode) || survey_withholds(survey, found->real))
        return false;
    if (may_be_planted(by, found, is_config))
        cause = "a sandbox could have written what leads to it";
    else if (look_text(found->real, GITCONFIG_MAX_BYTES, text) < 0)
        cause = errno == EFBIG ? "it is over 1 MiB" : "it cannot be read";
    else if (by->settings->files.bytes + text->size > GIT_FILES_MAX_BYTES)
        cause = "git's files are over 2 MiB in all";
    else if (!is_config && text->size && strstr(text->data, "PRIVATE KEY-----"))
        cause = "it holds a private key";
    if (cause && !survey_shows(survey, found->real))
        note_left_out(survey, path, cause);
    buffer_add_text(text, "");
    return !cause && !text->failed;
}

/* Appends the settings of the file at `path` to the copy of `source`. */
static bool filter_config(const struct source *by, const char *path, const struct resolution *found,
                          struct source *source)
{
    struct survey *survey = by->settings->survey;
    AUTO(buffer_free) struct buffer text = { 0 };
    if (by->depth > GITCONFIG_MAX_DEPTH || !read_original(by, path, found, true, &text)) {
        gitconfig_read(path, survey->host_home, protect_named_by_git, survey);
        return false;
    }
    source->path = path;
    source->depth = by->depth + 1;
    source->trusted = by->trusted && !is_writable(survey, found->real);
    gitconfig_parse(cursor_over(text.data, text.size), carry_setting, source);
    return true;
}

/* Returns the name of the copy in the home, or NULL. `wanted` may be NULL. */
static const char *copy_file(const struct source *by, const char *path, const struct resolution *found,
                             const char *wanted, bool is_config)
{
    struct git_files *files = &by->settings->files;
    const char *name = git_files_find(files, path);
    if (name)
        return name;
    if (by->settings->files_seen++ == GITCONFIG_MAX_FILES)
        note_left_out(files->survey, path, "git's files are more than 64");
    if (by->settings->files_seen > GITCONFIG_MAX_FILES)
        return NULL;
    /* The name comes first, for a file that includes itself. A config is read even with none, for its hooks. */
    name = git_files_name(files, path, wanted);
    struct source source = { .settings = by->settings };
    bool copied = is_config ? filter_config(by, path, found, &source)
                            : name && read_original(by, path, found, false, &source.copy);
    if (copied && name)
        git_files_add(files, name, source.copy.size ? source.copy.data : "");
    files->survey->plan->view.failed |= source.copy.failed;
    buffer_free(&source.copy);
    return copied ? name : NULL;
}

/* Whether git is to read the original, under all the rules that hold for it, in place of a copy. */
static bool serves_as_it_is(const struct source *source, const struct resolution *found)
{
    const struct survey *survey = source->settings->survey;
    return survey_shows(survey, found->real) &&
           (!source->trusted || is_writable(survey, found->real) ||
            (source->settings->same_home && view_find(&survey->plan->view, found->real)->origin == ORIGIN_SYSTEM));
}

/* Other relative paths start from the work tree, and need nothing. */
static bool locate(const struct source *source, const char *value, bool is_config, char path[PATH_MAX])
{
    const char *optional = text_after(value, ":(optional)");
    value = optional ? optional : value;
    bool anchored = value[0] == '/' || text_after(value, "~/");
    if ((!anchored && (!is_config || !source->path || value[0] == '~' || text_after(value, "%(prefix)/"))) ||
        !gitconfig_locate(value, source->path, source->settings->survey->host_home, path))
        return false;
    /* After a link, ".." leads elsewhere than the text says. */
    if (!strstr(path, "/../"))
        path_clean(path);
    return true;
}

static void carry_file(struct source *source, const char *key, const char *value, bool is_config)
{
    struct settings *settings = source->settings;
    char path[PATH_MAX];
    char inside[PATH_MAX];
    if (!locate(source, value, is_config, path)) {
        keep(source, key, value);
        return;
    }
    AUTO_RESOLUTION found;
    const struct survey *survey = settings->survey;
    if (!resolve(path, &found)) {
        keep(source, key, value[0] == '~' || value[0] == ':' ? value : path);
        return;
    }
    if (!is_config && serves_as_it_is(source, &found)) {
        keep(source, key, found.real);
        return;
    }
    const char *usual = survey->host_home[0] ? path_relative(path, survey->host_home) : NULL;
    const char *name = copy_file(source, path, &found, usual, is_config);
    if (name && text_equal(name, usual) && value[0] == '/' && settings->same_home)
        keep(source, key, value);
    else if (name && text_print(inside, sizeof(inside), "~/%s", name))
        keep(source, key, inside);
    else if (!is_config || (survey_shows(survey, found.real) && !survey_withholds(survey, found.real)))
        keep(source, key, found.real);
}

static void carry_path(struct source *source, const char *key, const char *value, bool shown)
{
    const struct settings *settings = source->settings;
    char path[PATH_MAX];
    char real[PATH_MAX];
    bool located = locate(source, value, false, path);
    if (located && shown && source->trusted && settings->host_programs && show_toolchain(settings->survey, path))
        show_linked_programs(settings->survey, path);
    else if (located && text_equal(key, "core.hookspath") && realpath(path, real) &&
             !survey_shows(settings->survey, real))
        strings_add_format(&settings->survey->plan->notices,
                           "git's hooks in '%s' are hidden, and do not run; --read shows them", path);
    keep(source, key, located && !settings->same_home ? path : value);
}

/* Whether `pattern` holds for the repository only by the name that the caller's shell came in by. */
static bool matches_by_link(const struct survey *survey, const char *pattern, int flags)
{
    const char *entered = strings_value(&survey->plan->env, "PWD");
    char glob[PATH_MAX];
    char named[PATH_MAX];
    return entered && strcmp(survey->plan->cwd, survey->plan->workspace) == 0 &&
           text_equal(path_relative(survey->git_dir, survey->plan->workspace), ".git") &&
           path_join(named, entered, ".git") &&
           text_print(glob, sizeof(glob), "%s%s%s", pattern[0] == '/' ? "" : "*/", pattern,
                      text_ends_with(pattern, "/") ? "*" : "") &&
           fnmatch(glob, named, flags) == 0 && fnmatch(glob, survey->git_dir, flags) != 0;
}

static void add_literal(struct buffer *pattern, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        buffer_add_format(pattern, "%s%c", strchr("*?[\\", text[i]) ? "\\" : "", text[i]);
}

/* A pattern of places may start from the home, or from the file that states it. Either can be elsewhere inside. */
static void anchor_pattern(const struct source *source, const char *kind, const char *stated, struct buffer *pattern)
{
    const struct settings *settings = source->settings;
    AUTO_RESOLUTION file = { 0 };
    if (text_after(stated, "./") && source->path && resolve(source->path, &file)) {
        add_literal(pattern, file.real, (size_t)(path_name(file.real) - file.real));
        stated += strlen("./");
    } else if (text_after(stated, "~/") && !settings->same_home) {
        buffer_add_text(pattern, settings->survey->host_home);
        stated += strlen("~");
    }
    buffer_add(pattern, stated, strlen(stated) - strlen(".path"));
    /* An image or another host has no such link. */
    if (settings->same_home || pattern->failed || !pattern->size || !text_after(kind, "gitdir") ||
        !matches_by_link(settings->survey, pattern->data, text_after(kind, "gitdir/i") ? FNM_CASEFOLD : 0))
        return;
    pattern->size = 0;
    add_literal(pattern, settings->survey->git_dir, strlen(settings->survey->git_dir));
}

static void carry_include(struct source *source, const char *key, const char *value)
{
    const char *kind = text_after(key, "includeif.");
    const char *colon = kind ? strchr(kind, ':') : NULL;
    if (!colon || (!text_after(kind, "gitdir") && !text_after(kind, "worktree"))) {
        carry_file(source, key, value, true);
        return;
    }
    AUTO(buffer_free) struct buffer pattern = { 0 };
    anchor_pattern(source, kind, colon + 1, &pattern);
    AUTO_FREE char *anchored =
        pattern.failed ? NULL
                       : text_format("%.*s%s.path", (int)(colon + 1 - key), key, pattern.size ? pattern.data : "");
    if (anchored)
        carry_file(source, anchored, value, true);
    source->copy.failed |= !anchored;
}

static bool states_variable(const struct settings *settings, const char *name)
{
    return strings_value(&settings->survey->plan->stated_env, name) != NULL;
}

/* For a file that goes in as it is. */
static void note_signing(struct settings *settings, const char *key, const char *value)
{
    if (git_signing_note(&settings->signing, settings->survey, key, value))
        settings->signing.keeps_hidden_ssh_key = true;
}

static bool holds_secret(enum git_key_kind kind, const char *key, const char *value)
{
    /* Addresses, key ids and paths may look random, and a condition may well name the user in a URL. */
    if (kind == GIT_KEY_IDENTITY || kind == GIT_KEY_SIGNING_KEY || kind == GIT_KEY_INCLUDE)
        return text_has_url_password(key) || text_has_url_password(value);
    if (kind == GIT_KEY_PATH || kind == GIT_KEY_FILE || kind == GIT_KEY_FOLDER)
        return text_may_hold_secret(key);
    /* An alias may be called anything. */
    AUTO_FREE char *whole = text_format("%s=%s", kind == GIT_KEY_ALIAS ? "" : key, value);
    return !whole || text_may_hold_secret(whole);
}

/* Without its filter, a file that is meant to be encrypted would be committed in the clear. */
static void fail_in_place_of(struct source *source, enum git_key_kind kind, const char *key)
{
    char required[PATH_MAX];
    if ((kind != GIT_KEY_ALIAS && kind != GIT_KEY_COMMAND) || text_may_hold_secret(key))
        return;
    keep(source, key, kind == GIT_KEY_ALIAS ? "!" FAILING_COMMAND : FAILING_COMMAND);
    if (text_after(key, "filter.") &&
        text_print(required, sizeof(required), "%.*s.required", (int)(strrchr(key, '.') - key), key))
        keep(source, required, "true");
}

static void carry_setting(void *context, const char *key, const char *value)
{
    struct source *source = context;
    struct survey *survey = source->settings->survey;
    enum git_key_kind kind = git_key_kind(key);
    if (kind == GIT_KEY_FOLDER)
        protect_named_by_git(survey, key, value);
    if (kind == GIT_KEY_WITHHELD || (kind == GIT_KEY_INTERACTIVE && !source->settings->host_programs) ||
        (kind == GIT_KEY_PROXY && survey->policy->net != NET_FULL))
        return;
    if (holds_secret(kind, key, value)) {
        fail_in_place_of(source, kind, key);
    } else if (git_signing_note(&source->settings->signing, survey, key, value)) {
        keep(source, key, GIT_SIGNING_REMEDY);
    } else if (kind == GIT_KEY_INCLUDE) {
        carry_include(source, key, value);
    } else if (kind == GIT_KEY_FILE) {
        carry_file(source, key, value, false);
    } else if (kind == GIT_KEY_FOLDER || kind == GIT_KEY_PATH || kind == GIT_KEY_SIGNING_KEY) {
        carry_path(source, key, value, kind == GIT_KEY_FOLDER);
    } else if (!text_equal(key, "gpg.ssh.program") || states_variable(source->settings, "SSH_AUTH_SOCK")) {
        keep(source, key, value);
    }
}

// NOLINTEND(misc-no-recursion)

/* A file that git finds by itself in its XDG folder. Where the copy cannot be there, `key` leads git to it. */
static void carry_default(struct source *top, const char *folder, const char *name, const char *key)
{
    struct settings *settings = top->settings;
    char path[PATH_MAX];
    char usual[PATH_MAX];
    char inside[PATH_MAX];
    AUTO_RESOLUTION found = { 0 };
    if (!path_join(path, folder, name) || !path_join(usual, ".config/git", name) || !resolve(path, &found))
        return;
    bool is_config = text_equal(name, "config");
    if (!is_config && serves_as_it_is(top, &found)) {
        keep(top, key, found.real);
        return;
    }
    bool looks_elsewhere = states_variable(settings, "XDG_CONFIG_HOME");
    const char *copy = copy_file(top, path, &found, usual, is_config);
    if (copy && (looks_elsewhere || !text_equal(copy, usual)) && text_print(inside, sizeof(inside), "~/%s", copy))
        keep(top, key, inside);
}

static void carry_defaults(struct source *top, bool with_config)
{
    const char *xdg = getenv("XDG_CONFIG_HOME");
    const char *home = top->settings->survey->host_home;
    char folder[PATH_MAX];
    bool named =
        xdg && xdg[0] == '/' ? path_join(folder, xdg, "git") : home[0] && path_join(folder, home, ".config/git");
    if (!named || look_access(folder, F_OK) < 0)
        return;
    carry_default(top, folder, "ignore", "core.excludesfile");
    carry_default(top, folder, "attributes", "core.attributesfile");
    if (with_config)
        carry_default(top, folder, "config", "include.path");
}

static void append_config(struct source *top, const char *folder, const char *name)
{
    const struct source caller = { .settings = top->settings, .trusted = true };
    char path[PATH_MAX];
    AUTO_RESOLUTION found = { 0 };
    if (name[0] && path_join(path, folder, name) && path[0] == '/' && resolve(path, &found))
        filter_config(&caller, path, &found, top);
    top->path = NULL;
    top->depth = 0;
    top->trusted = true;
}

/* The repository's config goes in as it is, so what it names in the home is of use only under that very name. */
static void carry_for_repository(void *context, const char *key, const char *value)
{
    struct source *source = context;
    struct survey *survey = source->settings->survey;
    enum git_key_kind kind = git_key_kind(key);
    char path[PATH_MAX];
    note_signing(source->settings, key, value);
    if ((kind != GIT_KEY_INCLUDE && kind != GIT_KEY_FILE) || !locate(source, value, kind == GIT_KEY_INCLUDE, path))
        return;
    AUTO_RESOLUTION found;
    if (!resolve(path, &found) || !S_ISREG(found.status.st_mode) || survey_shows(survey, found.real))
        return;
    const char *usual = survey->host_home[0] ? path_relative(path, survey->host_home) : NULL;
    const char *copy = copy_file(source, path, &found, usual, kind == GIT_KEY_INCLUDE);
    if (copy && !text_equal(copy, usual))
        note_left_out(survey, path, "the repository names it, and it is no dot-file of the home");
}

static void carry_repository(struct settings *settings)
{
    char path[PATH_MAX];
    const char *folder = settings->survey->git_common_dir;
    if (folder[0] && survey_shows(settings->survey, folder) && path_join(path, folder, "config"))
        gitconfig_read_file(path, carry_for_repository, &(struct source){ .settings = settings, .path = path });
}

static void keep_unless_secret(void *context, const char *key, const char *value)
{
    struct source *source = context;
    enum git_key_kind kind = git_key_kind(key);
    note_signing(source->settings, key, value);
    if (text_ends_with(key, ".extraheader") || holds_secret(kind, key, value)) {
        source->settings->system_has_secret = true;
        fail_in_place_of(source, kind, key);
    } else {
        keep(source, key, value);
    }
}

/* The system's config is shown with the rest of /etc. Build machines are often given a token in it. */
static void cover_system_config(struct settings *settings)
{
    struct source source = { .settings = settings, .path = SYSTEM_CONFIG };
    struct stat status;
    gitconfig_read_file(SYSTEM_CONFIG, keep_unless_secret, &source);
    if (settings->system_has_secret)
        show_generated(
            settings->survey, SYSTEM_CONFIG,
            source.copy.size && stat(SYSTEM_CONFIG, &status) == 0 && status.st_mode & S_IROTH ? source.copy.data : "");
    settings->survey->plan->view.failed |= source.copy.failed;
    buffer_free(&source.copy);
}

/* Those that git takes from GIT_CONFIG_COUNT stay variables, since they win over the repository's. */
static void carry_variables(struct settings *settings)
{
    struct strings *env = &settings->survey->plan->env;
    AUTO(strings_free) struct strings pairs = { 0 };
    struct source source = { .settings = settings, .trusted = true, .pairs = &pairs };
    const char *count = getenv("GIT_CONFIG_COUNT");
    for (unsigned long i = 0; count && i < strtoul(count, NULL, 10) && i < MAX_VARIABLE_SETTINGS; i++) {
        char name[32];
        const char *stated = text_print(name, sizeof(name), "GIT_CONFIG_KEY_%lu", i) ? getenv(name) : NULL;
        const char *value = text_print(name, sizeof(name), "GIT_CONFIG_VALUE_%lu", i) ? getenv(name) : NULL;
        /* Written and read again, the key comes in the letter case that the parser gives. */
        AUTO(buffer_free) struct buffer text = { 0 };
        if (stated && value && strchr(stated, '.'))
            gitconfig_add(&text, stated, value);
        gitconfig_parse(cursor_over(text.data, text.size), carry_setting, &source);
    }
    if (pairs.count)
        strings_add_format(env, "GIT_CONFIG_COUNT=%zu", pairs.count / 2);
    for (size_t i = 0; i + 1 < pairs.count; i += 2) {
        strings_add_format(env, "GIT_CONFIG_KEY_%zu=%s", i / 2, pairs.items[i]);
        strings_add_format(env, "GIT_CONFIG_VALUE_%zu=%s", i / 2, pairs.items[i + 1]);
    }
    env->failed |= pairs.failed || source.copy.failed;
}

/* The files come in git's own order, from the weakest up. */
static void carry_all(struct settings *settings, const char *global)
{
    struct survey *survey = settings->survey;
    struct source top = { .settings = settings, .trusted = true };
    const char *system = getenv("GIT_CONFIG_SYSTEM");
    const char *without = getenv("GIT_CONFIG_NOSYSTEM");
    bool without_system = false;
    char current[PATH_MAX] = "";
    if ((global || system) && !getcwd(current, sizeof(current)))
        current[0] = '\0';
    if (without)
        (void)parse_switch(without, &without_system, NULL);
    if (system || without_system)
        strings_add(&survey->plan->env, "GIT_CONFIG_NOSYSTEM=1");
    bool has_room = git_files_have_room(&settings->files, ".gitconfig");
    if (has_room)
        git_files_name(&settings->files, "", ".gitconfig");
    if (system && !without_system)
        append_config(&top, current, system);
    carry_defaults(&top, !global);
    append_config(&top, global ? current : survey->host_home, global ? global : ".gitconfig");
    carry_repository(settings);
    carry_variables(settings);
    git_signing_add_remedies(&settings->signing, survey, &top.copy);
    if (has_room && top.copy.size)
        git_files_add(&settings->files, ".gitconfig", top.copy.data);
    survey->plan->view.failed |= top.copy.failed;
    buffer_free(&top.copy);
}

void survey_git_settings(struct survey *survey)
{
    const struct plan *plan = survey->plan;
    const char *global = getenv("GIT_CONFIG_GLOBAL");
    struct settings settings = { .survey = survey, .host_programs = plan->isolation.tier <= TIER_PROCESS };
    settings.same_home =
        settings.host_programs && plan->isolation.floor == TIER_PROCESS && !survey->policy->on && !survey->policy->home;
    git_files_begin(&settings.files, survey);
    cover_system_config(&settings);
    /* As in a served sandbox, which is not the user's own. */
    bool impersonal = plan->workspace_is_empty && text_equal(global, "/dev/null");
    if (global && git_files_unpack(&settings.files, global))
        carry_variables(&settings);
    else if (!impersonal)
        carry_all(&settings, global);
    git_files_free(&settings.files);
}
