#include "plan/ssh/settings.h"

#include "plan/git/home_files.h"
#include "plan/ssh/config_line.h"
#include "plan/ssh_keys.h"

#include <glob.h>
#include <string.h>

#define FOLDER ".ssh"

enum { MAX_FILES = 256, MAX_BYTES = 4 << 20, CONFIG_MAX_BYTES = 1 << 20, MAX_DEPTH = 16 };

struct copier {
    struct planner *planner;
    struct git_files files;
    char folder[PATH_MAX]; /* the host's ~/.ssh */
    /* To ssh, "~" is the account's home, which the private one is not where there are no mounts. */
    bool home_may_move;
    unsigned file_count;
    bool is_full;
};

/* A config that is being copied. */
struct config_copy {
    struct copier *copier;
    unsigned depth;
    bool is_trusted; /* no sandbox could have written it, or one that includes it */
    struct buffer text;
};

/* The host's path that an argument names; false for one that only ssh can work out. */
static bool locate(const struct copier *copier, const char *argument, bool is_include, char path[PATH_MAX])
{
    static const char *const homes[] = { "~/", "%d/", "${HOME}/" };
    for (size_t i = 0; i < COUNT_OF(homes); i++)
        if (text_after(argument, homes[i]))
            return path_join(path, copier->planner->host_home, text_after(argument, homes[i]));
    return (argument[0] == '/' || (is_include && argument[0] != '~')) && path_join(path, copier->folder, argument);
}

/* The name in the home for a copy of the host's `path`. */
static bool choose_name(struct copier *copier, const char *path, const char *suffix, char name[PATH_MAX])
{
    const char *rest = path_relative(path, copier->folder);
    copier->is_full |= copier->file_count++ >= MAX_FILES;
    if (copier->is_full)
        return false;
    if (rest && !strstr(rest, "..") && !strpbrk(rest, "*?[%$\n"))
        return text_print(name, PATH_MAX, FOLDER "/%s%s", rest, suffix);
    return text_print(name, PATH_MAX, FOLDER "/cordon/%u%s", copier->file_count, suffix);
}

/* The first copy of a file stays. */
static void add_copy(struct copier *copier, const char *name, const struct buffer *text)
{
    copier->planner->plan->view.failed |= text->failed;
    copier->is_full |= copier->files.bytes + text->size > MAX_BYTES;
    if (!copier->is_full && git_files_have_room(&copier->files, name))
        git_files_add(&copier->files, name, text->size ? text->data : "");
}

/* ssh takes the public half in the private one's place, and finds the rest in the agent. */
static bool copy_public_key(struct copier *copier, const char *path, char name[PATH_MAX])
{
    AUTO(buffer_free) struct buffer key = { 0 };
    if (!ssh_public_key_read(copier->planner, path, &key) ||
        !choose_name(copier, path, text_ends_with(path, ".pub") ? "" : ".pub", name))
        return false;
    buffer_add_text(&key, "\n");
    add_copy(copier, name, &key);
    return true;
}

static bool copy_key_list(struct copier *copier, const char *path, char name[PATH_MAX])
{
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO(buffer_free) struct buffer entries = { 0 };
    if (!ssh_file_read(copier->planner, path, MAX_BYTES, &text) || !choose_name(copier, path, "", name))
        return false;
    ssh_key_list_filter(text.data, &entries);
    add_copy(copier, name, &entries);
    return true;
}

/* Other programs' files have lines such as "user NAME" too, so a sandbox must not choose which are read. */
static bool may_name(const struct config_copy *by, const char *path)
{
    return by->is_trusted || (!strstr(path, "..") && (path_within(path, by->copier->folder) ||
                                                      planner_may_be_tampered(by->copier->planner, path)));
}

static void add_file_setting(struct config_copy *config, enum ssh_keyword_kind kind, const struct strings *words)
{
    struct copier *copier = config->copier;
    AUTO(strings_free) struct strings line = { 0 };
    strings_add(&line, words->items[0]);
    for (size_t i = 1; i < words->count; i++) {
        char path[PATH_MAX];
        char name[PATH_MAX];
        if (!locate(copier, words->items[i], false, path) || !may_name(config, path) ||
            !(kind == SSH_KEYWORD_KEY ? copy_public_key : copy_key_list)(copier, path, name)) {
            strings_add(&line, words->items[i]);
            continue;
        }
        /* By the private key's name, ssh also finds a certificate beside it. */
        if (kind == SSH_KEYWORD_KEY && !text_ends_with(path, ".pub"))
            name[strlen(name) - strlen(".pub")] = '\0';
        strings_add_format(&line, "%s/%s", copier->home_may_move ? "${HOME}" : "~", name);
    }
    ssh_config_line_add(&config->text, &line);
}

/* For what changes where ssh connects, or whom it believes. */
static void note_withheld(struct copier *copier, const char *path, const char *what, const char *remedy)
{
    AUTO_FREE char *notice = text_format("ssh inside goes without %s in '%s'%s", what, path, remedy);
    struct strings *notices = &copier->planner->plan->notices;
    if (notice && !strings_contain(notices, notice))
        strings_add(notices, notice);
}

static bool copy_revoked_keys(struct copier *copier, const char *path, char name[PATH_MAX])
{
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO(buffer_free) struct buffer keys = { 0 };
    if (!ssh_file_read(copier->planner, path, MAX_BYTES, &text) || !ssh_public_keys_filter(text.data, &keys) ||
        !choose_name(copier, "/", "", name))
        return false;
    add_copy(copier, name, &keys);
    return true;
}

/* ssh before 9.4 expands nothing in these paths. The setting stays even with no copy: without the revoked keys, ssh
 * must believe no host. */
static void add_host_keys(struct config_copy *config, enum ssh_keyword_kind kind, const struct strings *words)
{
    struct copier *copier = config->copier;
    AUTO(strings_free) struct strings line = { 0 };
    strings_add(&line, words->items[0]);
    for (size_t i = 1; i < words->count; i++) {
        AUTO_RESOLUTION found = { 0 };
        char path[PATH_MAX];
        char name[PATH_MAX];
        bool is_hidden = locate(copier, words->items[i], false, path) && may_name(config, path) &&
                         resolve(path, &found) && !planner_shows(copier->planner, found.real);
        if (is_hidden && !copier->home_may_move &&
            (kind == SSH_KEYWORD_REVOKED_KEYS ? copy_revoked_keys : copy_key_list)(copier, path, name)) {
            strings_add_format(&line, "%s/%s", copier->files.home, name);
            continue;
        }
        if (is_hidden)
            note_withheld(copier, path, "the host keys", ": keep that file outside ~/.ssh, and give it with --read");
        strings_add(&line, words->items[i]);
    }
    ssh_config_line_add(&config->text, &line);
}

// NOLINTBEGIN(misc-no-recursion): includes go no deeper than MAX_DEPTH

static void filter_config(struct config_copy *config, const char *path);

/* It stays a file of its own, since its blocks end with it. */
static void include_file(struct config_copy *by, const char *path)
{
    struct config_copy config = { by->copier, by->depth + 1, by->is_trusted, .text = { 0 } };
    AUTO(strings_free) struct strings line = { 0 };
    char name[PATH_MAX];
    if (by->depth == MAX_DEPTH || !may_name(by, path) || !choose_name(by->copier, "/", "", name))
        return;
    filter_config(&config, path);
    add_copy(by->copier, name, &config.text);
    buffer_free(&config.text);
    strings_add(&line, "include");
    strings_add(&line, name + strlen(FOLDER "/"));
    ssh_config_line_add(&by->text, &line);
}

static void include_all(struct config_copy *by, const struct strings *words)
{
    for (size_t i = 1; i < words->count; i++) {
        char pattern[PATH_MAX];
        glob_t matches;
        if (!locate(by->copier, words->items[i], true, pattern) || !may_name(by, pattern) ||
            glob(pattern, 0, NULL, &matches) != 0)
            continue;
        for (size_t match = 0; match < matches.gl_pathc && !by->copier->is_full; match++)
            include_file(by, matches.gl_pathv[match]);
        globfree(&matches);
    }
}

static void filter_config(struct config_copy *config, const char *path)
{
    struct planner *planner = config->copier->planner;
    AUTO(buffer_free) struct buffer original = { 0 };
    AUTO_RESOLUTION found;
    if (!resolve(path, &found) || !ssh_file_read(planner, path, CONFIG_MAX_BYTES, &original))
        return;
    config->is_trusted &= !planner_may_be_tampered(planner, found.real);
    bool is_withheld = false;
    for (char *rest = original.data, *line; (line = strsep(&rest, "\n"));) {
        AUTO(strings_free) struct strings words = { 0 };
        enum ssh_keyword_kind kind = ssh_config_line_parse(line, &words);
        if (kind == SSH_KEYWORD_BLOCK || kind == SSH_KEYWORD_WITHHELD_BLOCK)
            is_withheld = kind == SSH_KEYWORD_WITHHELD_BLOCK;
        if (kind == SSH_KEYWORD_WITHHELD || kind == SSH_KEYWORD_WITHHELD_BLOCK)
            continue;
        if (is_withheld)
            note_withheld(config->copier, path, "the settings under `Match exec` or `localnetwork`", "");
        else if (kind == SSH_KEYWORD_HOSTS_COMMAND)
            note_withheld(config->copier, path, "the KnownHostsCommand", "");
        else if (kind == SSH_KEYWORD_REVOKED_KEYS || kind == SSH_KEYWORD_GLOBAL_HOSTS)
            add_host_keys(config, kind, &words);
        else if (kind == SSH_KEYWORD_INCLUDE)
            include_all(config, &words);
        else if (kind == SSH_KEYWORD_KEY || kind == SSH_KEYWORD_KNOWN_HOSTS)
            add_file_setting(config, kind, &words);
        else
            ssh_config_line_add(&config->text, &words);
    }
}

// NOLINTEND(misc-no-recursion)

/* Those that ssh tries by itself, and that a repository's settings or a name with a token may mean. */
static void copy_usual_files(struct copier *copier)
{
    char path[PATH_MAX];
    char name[PATH_MAX];
    AUTO_CLOSEDIR DIR *listing = opendir(copier->folder);
    for (const struct dirent *file; listing && !copier->is_full && (file = readdir(listing));) {
        if (!path_join(path, copier->folder, file->d_name))
            continue;
        if (text_equal(file->d_name, "known_hosts") || text_equal(file->d_name, "known_hosts2") ||
            text_equal(file->d_name, "allowed_signers"))
            copy_key_list(copier, path, name);
        else if (text_ends_with(file->d_name, ".pub") || text_after(file->d_name, "id_"))
            copy_public_key(copier, path, name);
    }
}

static void copy_config(struct copier *copier)
{
    struct config_copy config = { copier, 0, true, .text = { 0 } };
    char path[PATH_MAX];
    /* An image's ssh may be older than the host's. */
    buffer_add_text(&config.text, "# Cordon's copy of the settings that name no program, socket or private key.\n"
                                  "ignoreunknown *\n");
    if (path_join(path, copier->folder, "config"))
        filter_config(&config, path);
    if (copier->home_may_move)
        buffer_add_text(&config.text, "host *\nuserknownhostsfile ${HOME}/" FOLDER "/known_hosts\n");
    copier->planner->plan->view.failed |= config.text.failed;
    git_files_add(&copier->files, FOLDER "/config", config.text.failed ? "" : config.text.data);
    buffer_free(&config.text);
}

int ssh_settings_copy(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    (void)error;
    if (!planner->policy->ssh_agent || !planner->host_home[0])
        return 0;
    struct copier copier = { planner, .home_may_move = plan->isolation.floor <= TIER_BASIC };
    git_files_begin(&copier.files, planner);
    if (path_join(copier.folder, planner->host_home, FOLDER) && git_files_have_room(&copier.files, FOLDER "/config")) {
        copy_config(&copier);
        copy_usual_files(&copier);
    } else if (!planner_grant_within(planner, copier.folder, false)) {
        strings_add(&plan->notices, "ssh inside has no known hosts or config, since the home is not a private one");
    }
    if (copier.is_full)
        strings_add_format(&plan->notices, "ssh inside lacks some of its files: they are over %d, or over %d MiB",
                           MAX_FILES, MAX_BYTES >> 20);
    git_files_free(&copier.files);
    return 0;
}
