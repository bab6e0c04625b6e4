/* --settings: a tool's settings in the user's home, which the command can read and never change for the host. A file is
 * a copy, since tools rewrite theirs, and has no secrets. A folder is read-only. */
#include "os/places.h"
#include "plan/credentials.h"
#include "plan/git/home_files.h"
#include "plan/secret_text.h"
#include "plan/show.h"
#include "plan/steps/steps.h"

#include <string.h>

enum { SETTINGS_MAX_BYTES = 1 << 20 };

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* The closing quote of the string that `start` opens, or NULL if its line has none. */
static const char *string_end(const char *start)
{
    const char *at = start + 1;
    for (; *at && *at != '\n' && *at != *start; at++)
        at += *start == '"' && at[0] == '\\' && at[1] && at[1] != '\n';
    return *at == *start ? at : NULL;
}

/* Settings often say where a secret is to be found. */
static bool names_its_source(const char *value)
{
    return !value[strspn(value, CAPITALS)] || text_after(value, "{env:") || text_after(value, "{file:");
}

/* The end of what leads to a value, as far as a name goes, and then the value. */
static char *join_without_blanks(const char *lead, const char *end, const char *value)
{
    struct buffer joined = { 0 };
    for (lead = end - lead > NAME_MAX ? end - NAME_MAX : lead; lead < end; lead++)
        buffer_add(&joined, lead, *lead != ' ' && *lead != '\t');
    buffer_add_text(&joined, value);
    return buffer_take(&joined);
}

/* `lead` is what stands before the value, such as `"token": "`. Returns whether the value was left out. */
static bool put_value(const struct secret_list *secrets, const char *lead, const char *value, size_t size,
                      struct buffer *out)
{
    AUTO_FREE char *text = strndup(value, size);
    AUTO_FREE char *setting = text ? join_without_blanks(lead, value, text) : NULL;
    int has_placeholder = setting ? secret_list_conceal(secrets, &text) : -1;
    if (has_placeholder < 0) {
        out->failed = true;
        return false;
    }
    bool is_left_out = !has_placeholder && !names_its_source(text) && secret_text_is_suspect(setting);
    buffer_add_text(out, is_left_out ? "" : text);
    return is_left_out;
}

/* For JSON and TOML alike, and with their layout and comments kept. Returns how many strings were emptied. */
static size_t put_without_secrets(const struct secret_list *secrets, const char *text, struct buffer *out)
{
    size_t emptied = 0;
    for (const char *lead = text; *text;) {
        const char *end = *text == '"' || *text == '\'' ? string_end(text) : NULL;
        buffer_add(out, text++, 1);
        if (!end) {
            lead = strchr("\n{,", text[-1]) ? text : lead;
            continue;
        }
        const char *next = end + 1 + strspn(end + 1, " \t");
        if (*next == ':' || *next == '=')
            buffer_add(out, text, (size_t)(end - text));
        else
            emptied += put_value(secrets, lead, text, (size_t)(end - text), out);
        buffer_add(out, end, 1);
        text = end + 1;
    }
    return emptied;
}

/* Returns NULL, or why the file stays hidden. */
static const char *copy_file(struct git_files *files, const char *path, const char *name, const char *real)
{
    struct plan *plan = files->planner->plan;
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO(buffer_free) struct buffer copy = { 0 };
    if (host_lookup_text(real, SETTINGS_MAX_BYTES, &text) < 0)
        return errno == EFBIG ? "it is over 1 MiB" : "it cannot be read";
    buffer_add_text(&text, "");
    buffer_add_text(&copy, "");
    if (text.failed || strlen(text.data) < text.size)
        return "it is not text in UTF-8";
    size_t emptied = 0;
    if (text_ends_with(name, ".md"))
        buffer_add_text(&copy, text.data);
    else
        emptied = put_without_secrets(&plan->secrets, text.data, &copy);
    if (emptied)
        strings_add_format(&plan->notices, "the copy of '%s' lacks %zu %s like a secret; pass a key with --secret",
                           path, emptied, emptied == 1 ? "value that looks" : "values that look");
    plan->view.failed |= copy.failed;
    if (!copy.failed)
        git_files_add(files, name, copy.data);
    return NULL;
}

static const char *show_setting(struct git_files *files, const char *path, const char *name)
{
    struct planner *planner = files->planner;
    AUTO_RESOLUTION found;
    if (!resolve(path, &found) || !git_files_have_room(files, name) || credentials_are_denied(planner, found.real))
        return NULL;
    if (planner_writable_link(planner, &found))
        return "a sandbox could have written the link that leads to it";
    if (credentials_must_stay_hidden(planner, found.real))
        return "it is a credential store";
    if (!config_allows_source(&planner->plan->config, found.real))
        return "it is outside the deployment config's mount_roots";
    if (S_ISREG(found.status.st_mode))
        return copy_file(files, path, name, found.real);
    if (!S_ISDIR(found.status.st_mode) || path_within(planner->host_home, found.real))
        return "it is neither a file nor a folder of its own";
    if (planner_shows(planner, found.real))
        show_links(planner, &found, ORIGIN_READ);
    else
        show_found(planner, &found, ORIGIN_READ, false);
    return NULL;
}

int step_home_settings(struct planner *planner, cordon_error *error)
{
    const struct strings *settings = &planner->policy->settings;
    char home[PATH_MAX];
    if (!settings->count || place_home(home, NULL) < 0)
        return 0;
    AUTO(git_files_free) struct git_files files;
    git_files_begin(&files, planner);
    path_clean(home);
    for (size_t i = 0; i < settings->count; i++) {
        char path[PATH_MAX];
        text_print(path, sizeof(path), "%s", settings->items[i]);
        path_clean(path);
        const char *name = path_relative(path, home);
        if (!name || name[0] != '.')
            return fail(error, CORDON_ERROR_INVALID,
                        "--settings takes a dot-file of your home, or a path in a dot-folder; for '%.200s' use --read",
                        path);
        const char *cause = show_setting(&files, path, name);
        if (cause)
            strings_add_format(&planner->plan->notices, "'%s' stays hidden, since %s", path, cause);
    }
    return 0;
}
