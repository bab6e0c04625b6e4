#include "plan/git/settings.h"

#include "base/words.h"
#include "plan/git/bundle.h"
#include "plan/git/config_reader.h"
#include "plan/git/copy.h"
#include "plan/git/original.h"
#include "plan/git/system_config.h"
#include "plan/git/user_files.h"

#include <string.h>

enum { MAX_VARIABLE_SETTINGS = 256 };

/* A file that git finds by itself in its XDG folder. Where the copy cannot be there, `key` leads git to it. */
static void copy_xdg_file(struct git_source *top, const char *folder, const char *name, const char *key)
{
    struct git_copy *copy = top->copy;
    char path[PATH_MAX];
    char usual[PATH_MAX];
    char inside[PATH_MAX];
    AUTO_RESOLUTION found = { 0 };
    if (!path_join(path, folder, name) || !path_join(usual, ".config/git", name))
        return;
    bool is_config = text_equal(name, "config");
    bool exists = resolve(path, &found);
    if (is_config)
        git_user_files_note_config(copy->planner, &found);
    if (!exists)
        return;
    if (!is_config && git_copy_is_needless(top, &found)) {
        git_output_add(&top->output, key, found.real);
        return;
    }
    bool looks_elsewhere = strings_value(&copy->planner->plan->stated_env, "XDG_CONFIG_HOME");
    const char *copied = git_copy_file(top, path, &found, usual, is_config);
    if (copied && (looks_elsewhere || !text_equal(copied, usual)) && text_print(inside, sizeof(inside), "~/%s", copied))
        git_output_add(&top->output, key, inside);
}

static void copy_xdg_files(struct git_source *top, bool with_config)
{
    const char *xdg = getenv("XDG_CONFIG_HOME");
    const char *home = top->copy->planner->host_home;
    char folder[PATH_MAX];
    bool named =
        xdg && xdg[0] == '/' ? path_join(folder, xdg, "git") : home[0] && path_join(folder, home, ".config/git");
    char config[PATH_MAX];
    AUTO_RESOLUTION found = { 0 };
    if (!named || !path_join(config, folder, "config"))
        return;
    if (!resolve(folder, &found)) {
        if (path_join(config, found.real, "config") && text_print(found.real, sizeof(found.real), "%s", config))
            git_user_files_note_config(top->copy->planner, &found);
        return;
    }
    copy_xdg_file(top, folder, "ignore", "core.excludesfile");
    copy_xdg_file(top, folder, "attributes", "core.attributesfile");
    if (with_config)
        copy_xdg_file(top, folder, "config", "include.path");
    else
        git_user_files_read_config(top->copy->planner, config);
}

static void append_config(struct git_source *top, const char *folder, const char *name)
{
    const struct git_source caller = { .copy = top->copy, .trusted = true };
    char path[PATH_MAX];
    AUTO_RESOLUTION found = { 0 };
    if (!name[0] || !path_join(path, folder, name) || path[0] != '/')
        return;
    if (resolve(path, &found))
        git_copy_config(&caller, path, &found, top);
    git_user_files_note_config(top->copy->planner, &found);
    top->is_top = false;
    top->path = NULL;
    top->depth = 0;
    top->trusted = true;
}

/* The repository's config goes in as it is, so what it names in the home is of use only under that very name. */
static void copy_named_by_repository(void *context, const char *key, const char *value)
{
    struct git_source *source = context;
    struct planner *planner = source->copy->planner;
    enum git_key_kind kind = git_key_kind(key);
    char path[PATH_MAX];
    git_signing_note_unchanged(&source->copy->signing, planner, key, value);
    if ((kind != GIT_KEY_INCLUDE && kind != GIT_KEY_FILE) ||
        !git_copy_locate(source, value, kind == GIT_KEY_INCLUDE, path))
        return;
    AUTO_RESOLUTION found;
    if (!resolve(path, &found) || !S_ISREG(found.status.st_mode) || planner_shows(planner, found.real))
        return;
    const char *usual = planner_name_in_home(planner, path);
    const char *copied = git_copy_file(source, path, &found, usual, kind == GIT_KEY_INCLUDE);
    if (copied && !text_equal(copied, usual))
        git_original_note_hidden(planner, path, "the repository names it, and it is no dot-file of the home");
}

static void copy_files_of_repository(struct git_copy *copy)
{
    char path[PATH_MAX];
    const char *folder = copy->planner->git_common_dir;
    if (folder[0] && planner_shows(copy->planner, folder) && path_join(path, folder, "config"))
        gitconfig_read_file(path, copy_named_by_repository, &(struct git_source){ .copy = copy, .path = path });
}

/* Those that git takes from GIT_CONFIG_COUNT stay variables, since they win over the repository's. */
static void pass_variables(struct git_copy *copy)
{
    struct strings *env = &copy->planner->plan->env;
    AUTO(strings_free) struct strings pairs = { 0 };
    struct git_source source = { .copy = copy, .trusted = true, .is_top = true, .output.pairs = &pairs };
    const char *count = getenv("GIT_CONFIG_COUNT");
    for (unsigned long i = 0; count && i < strtoul(count, NULL, 10) && i < MAX_VARIABLE_SETTINGS; i++) {
        char name[32];
        const char *stated = text_print(name, sizeof(name), "GIT_CONFIG_KEY_%lu", i) ? getenv(name) : NULL;
        const char *value = text_print(name, sizeof(name), "GIT_CONFIG_VALUE_%lu", i) ? getenv(name) : NULL;
        /* Written and read again, the key comes in the letter case that the parser gives. */
        AUTO(buffer_free) struct buffer text = { 0 };
        if (stated && value && strchr(stated, '.'))
            gitconfig_add(&text, stated, value);
        gitconfig_parse(cursor_over(text.data, text.size), git_copy_setting, &source);
    }
    if (pairs.count)
        strings_add_format(env, "GIT_CONFIG_COUNT=%zu", pairs.count / 2);
    for (size_t i = 0; i + 1 < pairs.count; i += 2) {
        strings_add_format(env, "GIT_CONFIG_KEY_%zu=%s", i / 2, pairs.items[i]);
        strings_add_format(env, "GIT_CONFIG_VALUE_%zu=%s", i / 2, pairs.items[i + 1]);
    }
    env->failed |= pairs.failed || source.output.text.failed;
}

/* The files come in git's own order, from the weakest up. */
static void copy_all(struct git_copy *copy, const char *global)
{
    struct planner *planner = copy->planner;
    struct git_source top = { .copy = copy, .trusted = true };
    const char *system = getenv("GIT_CONFIG_SYSTEM");
    const char *without = getenv("GIT_CONFIG_NOSYSTEM");
    bool without_system = false;
    char current[PATH_MAX] = "";
    if ((global || system) && !getcwd(current, sizeof(current)))
        current[0] = '\0';
    if (without)
        (void)parse_switch(without, &without_system, NULL);
    if (system || without_system)
        strings_add(&planner->plan->env, "GIT_CONFIG_NOSYSTEM=1");
    bool has_room = git_files_have_room(&copy->files, ".gitconfig");
    if (has_room)
        git_files_name(&copy->files, "", ".gitconfig");
    if (system && !without_system)
        append_config(&top, current, system);
    copy_xdg_files(&top, !global);
    append_config(&top, global ? current : planner->host_home, global ? global : ".gitconfig");
    /* The user's other shells may not have the variable. */
    if (global && planner->host_home[0] && path_join(current, planner->host_home, ".gitconfig"))
        git_user_files_read_config(planner, current);
    copy_files_of_repository(copy);
    pass_variables(copy);
    git_signing_add_remedies(&copy->signing, planner, &top.output.text);
    if (has_room && top.output.text.size)
        git_files_add(&copy->files, ".gitconfig", top.output.text.data);
    planner->plan->view.failed |= top.output.text.failed;
    buffer_free(&top.output.text);
}

int git_settings_copy(struct planner *planner, cordon_error *error)
{
    const struct plan *plan = planner->plan;
    const char *global = getenv("GIT_CONFIG_GLOBAL");
    struct git_copy copy = { .planner = planner, .host_programs = plan->isolation.tier <= TIER_PROCESS };
    copy.same_home =
        copy.host_programs && plan->isolation.floor == TIER_PROCESS && !planner->policy->on && !planner->policy->home;
    (void)error;
    git_files_begin(&copy.files, planner);
    git_system_config_cover(planner, &copy.signing);
    /* As in a served sandbox, which is not the user's own. */
    bool impersonal = plan->workspace_is_empty && text_equal(global, "/dev/null");
    if (global && git_bundle_unpack(&copy.files, global))
        pass_variables(&copy);
    else if (!impersonal)
        copy_all(&copy, global);
    git_files_free(&copy.files);
    return 0;
}
