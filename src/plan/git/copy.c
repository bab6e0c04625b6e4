#include "plan/git/copy.h"

#include "plan/credentials.h"
#include "plan/git/config_reader.h"
#include "plan/git/include_condition.h"
#include "plan/git/original.h"
#include "plan/git/protection.h"
#include "plan/git/user_files.h"
#include "plan/toolchains/installation.h"
#include "plan/toolchains/programs.h"

#include <string.h>

// NOLINTBEGIN(misc-no-recursion): includes go no deeper than GITCONFIG_MAX_DEPTH

bool git_copy_config(const struct git_source *by, const char *path, const struct resolution *found,
                     struct git_source *source)
{
    struct planner *planner = by->copy->planner;
    AUTO(buffer_free) struct buffer text = { 0 };
    if (by->depth > GITCONFIG_MAX_DEPTH ||
        !git_original_read(&by->copy->files, by->trusted, path, found, true, &text)) {
        gitconfig_read_with_includes(path, planner->host_home, git_protection_note_setting, planner);
        if (by->depth == 0 && by->trusted)
            git_user_files_read_config(planner, path);
        return false;
    }
    source->path = path;
    source->depth = by->depth + 1;
    source->is_top = by->depth == 0 && by->trusted;
    source->trusted = by->trusted && !planner_may_be_tampered(planner, found->real);
    gitconfig_parse(cursor_over(text.data, text.size), git_copy_setting, source);
    return true;
}

const char *git_copy_file(const struct git_source *by, const char *path, const struct resolution *found,
                          const char *wanted, bool is_config)
{
    struct git_files *files = &by->copy->files;
    const char *name = git_files_find(files, path);
    if (name)
        return name;
    if (by->copy->files_seen++ == GITCONFIG_MAX_FILES)
        git_original_note_hidden(files->planner, path, "git's files are more than 64");
    if (by->copy->files_seen > GITCONFIG_MAX_FILES)
        return NULL;
    /* The name comes first, for a file that includes itself. A config is read even with none, for its hooks. */
    name = git_files_name(files, path, wanted);
    struct git_source source = { .copy = by->copy };
    bool copied = is_config ? git_copy_config(by, path, found, &source)
                            : name && git_original_read(files, by->trusted, path, found, false, &source.output.text);
    if (copied && name)
        git_files_add(files, name, source.output.text.size ? source.output.text.data : "");
    files->planner->plan->view.failed |= source.output.text.failed;
    buffer_free(&source.output.text);
    return copied ? name : NULL;
}

bool git_copy_is_needless(const struct git_source *source, const struct resolution *found)
{
    const struct planner *planner = source->copy->planner;
    return planner_shows(planner, found->real) &&
           (!source->trusted || planner_may_be_tampered(planner, found->real) ||
            (source->copy->same_home && view_find(&planner->plan->view, found->real)->origin == ORIGIN_SYSTEM));
}

bool git_copy_locate(const struct git_source *source, const char *value, bool is_config, char path[PATH_MAX])
{
    const char *optional = text_after(value, ":(optional)");
    value = optional ? optional : value;
    bool anchored = value[0] == '/' || text_after(value, "~/");
    if ((!anchored && (!is_config || !source->path || value[0] == '~' || text_after(value, "%(prefix)/"))) ||
        !gitconfig_locate(value, source->path, source->copy->planner->host_home, path))
        return false;
    /* After a link, ".." leads elsewhere than the text says. */
    if (!strstr(path, "/../"))
        path_clean(path);
    return true;
}

static void pass_file_setting(struct git_source *source, const char *key, const char *value, bool is_config)
{
    struct git_copy *copy = source->copy;
    char path[PATH_MAX];
    char inside[PATH_MAX];
    if (!git_copy_locate(source, value, is_config, path)) {
        git_output_add(&source->output, key, value);
        return;
    }
    AUTO_RESOLUTION found;
    const struct planner *planner = copy->planner;
    if (!resolve(path, &found)) {
        git_output_add(&source->output, key, value[0] == '~' || value[0] == ':' ? value : path);
        return;
    }
    if (!is_config && git_copy_is_needless(source, &found)) {
        git_output_add(&source->output, key, found.real);
        return;
    }
    const char *usual = planner_name_in_home(planner, path);
    const char *name = git_copy_file(source, path, &found, usual, is_config);
    if (name && text_equal(name, usual) && value[0] == '/' && copy->same_home)
        git_output_add(&source->output, key, value);
    else if (name && text_print(inside, sizeof(inside), "~/%s", name))
        git_output_add(&source->output, key, inside);
    else if (!is_config || (planner_shows(planner, found.real) && !credentials_must_stay_hidden(planner, found.real)))
        git_output_add(&source->output, key, found.real);
}

static void pass_path_setting(struct git_source *source, const char *key, const char *value, bool shown)
{
    const struct git_copy *copy = source->copy;
    char path[PATH_MAX];
    char real[PATH_MAX];
    bool located = git_copy_locate(source, value, false, path);
    if (located && shown && source->trusted && copy->host_programs && installation_show_whole(copy->planner, path))
        programs_show_linked(copy->planner, path);
    else if (located && text_equal(key, "core.hookspath") && realpath(path, real) &&
             !planner_shows(copy->planner, real))
        strings_add_format(&copy->planner->plan->notices,
                           "git's hooks in '%s' are hidden, and do not run; --read shows them", path);
    git_output_add(&source->output, key, located && !copy->same_home ? path : value);
}

static void pass_include(struct git_source *source, const char *key, const char *value)
{
    AUTO_FREE char *rewritten =
        git_include_condition_rewrite(source->copy->planner, key, source->path, source->copy->same_home);
    if (rewritten)
        pass_file_setting(source, rewritten, value, true);
    source->output.text.failed |= !rewritten;
}

static void pass_signing_key(struct git_source *source, const char *key, const char *value)
{
    AUTO(buffer_free) struct buffer replaced = { 0 };
    git_signing_replace_key(source->copy->planner, value, source->trusted, &replaced);
    if (!replaced.failed)
        git_output_add(&source->output, key, replaced.data);
    source->output.text.failed |= replaced.failed;
}

/* A signer such as a password manager's needs a socket of its own. With only the agent, ssh-keygen does its work. */
static bool keeps_ssh_signer(const struct planner *planner)
{
    return !planner->policy->ssh_agent && strings_value(&planner->plan->stated_env, "SSH_AUTH_SOCK");
}

void git_copy_setting(void *context, const char *key, const char *value)
{
    struct git_source *source = context;
    struct planner *planner = source->copy->planner;
    enum git_key_kind kind = git_key_kind(key);
    if (planner->policy->ssh_agent && text_equal(key, "gpg.ssh.defaultkeycommand"))
        kind = GIT_KEY_PLAIN; /* such as ssh-add -L */
    if (source->is_top)
        git_user_files_note_setting(planner, source->path, key, value);
    if (kind == GIT_KEY_FOLDER)
        git_protection_note_setting(planner, key, value);
    if (kind == GIT_KEY_WITHHELD || (kind == GIT_KEY_INTERACTIVE && !source->copy->host_programs) ||
        (kind == GIT_KEY_PROXY && planner->policy->net != NET_FULL))
        return;
    if (git_key_holds_secret(kind, key, value)) {
        git_output_add_failure(&source->output, kind, key);
    } else if (git_signing_note(&source->copy->signing, planner, key, value)) {
        pass_signing_key(source, key, value);
    } else if (kind == GIT_KEY_INCLUDE) {
        pass_include(source, key, value);
    } else if (kind == GIT_KEY_FILE) {
        pass_file_setting(source, key, value, false);
    } else if (kind == GIT_KEY_FOLDER || kind == GIT_KEY_PATH || kind == GIT_KEY_SIGNING_KEY) {
        pass_path_setting(source, key, value, kind == GIT_KEY_FOLDER);
    } else if (!text_equal(key, "gpg.ssh.program") || keeps_ssh_signer(planner)) {
        git_output_add(&source->output, key, value);
    }
}

// NOLINTEND(misc-no-recursion)
