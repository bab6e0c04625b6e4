#include "plan/registries/tool_query.h"

#include "os/program.h"
#include "os/system_layout.h"

#include <string.h>

#define SYSTEM_FOLDERS "/usr/bin:/bin"

enum { MAX_PATH_FOLDERS = 128, MAX_ATTEMPTS = 4, ANSWER_TIMEOUT_MS = 30 * 1000 };

static bool exists_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return path_join(path, folder, name) && access(path, F_OK) == 0;
}

/* The system folder or the home's dot-folder that holds `path`. */
static bool find_top(const struct planner *planner, const char *path, char out[PATH_MAX])
{
    const char *in_home = planner_name_in_home(planner, path);
    if (in_home)
        return in_home[0] == '.' &&
               text_print(out, PATH_MAX, "%.*s", (int)(in_home - path) + (int)strcspn(in_home, "/"), path);
    for (const char *const *folder = system_layout.public_paths; *folder; folder++)
        if (path_within(path, *folder))
            return text_print(out, PATH_MAX, "%s", *folder);
    return false;
}

/* Version managers are themselves work trees, so the top is not looked at for one. */
static bool is_trusted_place(const struct planner *planner, const char *path)
{
    char top[PATH_MAX];
    char folder[PATH_MAX];
    if (!find_top(planner, path, top) || planner_may_be_tampered(planner, path) || strstr(path, "/node_modules/.bin"))
        return false;
    /* A manager's shim runs whatever is in the manager's other folders. */
    for (size_t i = 0; planner_name_in_home(planner, top) && i < planner->writable.count; i++)
        if (path_within(planner->writable.items[i], top))
            return false;
    text_print(folder, sizeof(folder), "%s", path);
    for (; !text_equal(folder, top); path_to_parent(folder))
        if (exists_in(folder, ".git") || exists_in(folder, "pyvenv.cfg"))
            return false;
    return !exists_in(top, "pyvenv.cfg");
}

bool tool_is_trusted(const struct planner *planner, const char *path)
{
    AUTO_RESOLUTION found = { 0 };
    if (path[0] != '/' || !resolve(path, &found) || !is_trusted_place(planner, found.real))
        return false;
    /* A link to the home, or one in the root such as /home, is the administrator's. */
    for (size_t i = 0; i < found.links.count; i++) {
        const char *link = found.links.items[i];
        if (strchr(link + 1, '/') && !path_within(planner->plan->home, link) && !is_trusted_place(planner, link))
            return false;
    }
    return !planner_writable_link(planner, &found);
}

/* Moves `*at` past the next absolute folder of a search path. */
static bool next_folder(const char **at, char out[PATH_MAX])
{
    while (*at && *(*at += strspn(*at, ":"))) {
        const char *start = *at;
        *at += strcspn(start, ":");
        if (*start == '/' && text_print(out, PATH_MAX, "%.*s", (int)(*at - start), start))
            return true;
    }
    return false;
}

static bool next_program(const struct planner *planner, const char **at, const char *name, char out[PATH_MAX])
{
    char folder[PATH_MAX];
    for (size_t seen = 0; seen < MAX_PATH_FOLDERS && next_folder(at, folder); seen++)
        if (path_join(out, folder, name) && access(out, X_OK) == 0 && tool_is_trusted(planner, out))
            return true;
    return false;
}

bool tool_find(const struct planner *planner, const char *name, char out[PATH_MAX])
{
    char path[PATH_MAX];
    const char *at = getenv("PATH");
    return next_program(planner, &at, name, path) && realpath(path, out);
}

static bool to_installation(char program[PATH_MAX])
{
    path_to_parent(program);
    return path_to_parent(program);
}

static bool is_shown_system_folder(const struct reader *reader, const char *folder)
{
    for (const char *const *top = system_layout.public_paths; reader_shows_system(reader) && *top; top++)
        if (path_within(folder, *top))
            return true;
    return false;
}

/* False for most, which are absent, shown with the system's folders, or have no such file. Every launch asks this, so
 * it takes few system calls, and leaves the checks of trust for later. */
static bool may_hide_settings(const struct reader *reader, const char *name, const char *settings)
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    const char *at = getenv("PATH");
    for (size_t seen = 0; seen < MAX_PATH_FOLDERS && next_folder(&at, folder); seen++) {
        if (is_shown_system_folder(reader, folder) || !path_join(path, folder, name) || access(path, X_OK) < 0)
            continue;
        AUTO_RESOLUTION found;
        return resolve(path, &found) && to_installation(found.real) && exists_in(found.real, settings);
    }
    return false;
}

bool tool_open_settings(struct reader *reader, const char *name, const char *settings, struct settings_file *file)
{
    char folder[PATH_MAX];
    return (reader->allows || may_hide_settings(reader, name, settings)) && tool_find(reader->planner, name, folder) &&
           to_installation(folder) && reader_open(reader, folder, settings, PLACE_USUAL, file);
}

/* Scripts find their interpreter along it. */
static const char *trusted_search_path(struct reader *reader)
{
    struct buffer path = { 0 };
    char folder[PATH_MAX];
    const char *at = reader_format(reader, SYSTEM_FOLDERS ":%s", getenv("PATH") ? getenv("PATH") : "");
    for (size_t seen = 0; seen < MAX_PATH_FOLDERS && next_folder(&at, folder); seen++)
        if (tool_is_trusted(reader->planner, folder))
            buffer_add_format(&path, "%s%s", path.size ? ":" : "", folder);
    return reader_take(reader, &path);
}

/* Only a version manager needs the home. */
static void add_variables(struct reader *reader, const char *program, struct strings *env)
{
    static const char *const locators[] = { "JAVA_HOME", "PYENV_ROOT", "ASDF_DIR", "ASDF_DATA_DIR", "VOLTA_HOME" };
    const struct planner *planner = reader->planner;
    bool needs_home = planner_name_in_home(planner, program) || path_within(program, planner->plan->home);
    strings_add_format(env, "HOME=%s", needs_home ? planner->host_home : "/dev/null");
    for (size_t i = 0; i < COUNT_OF(locators); i++) {
        const char *value = reader_variable(locators[i]);
        if (value && tool_is_trusted(planner, value))
            strings_add_format(env, "%s=%s", locators[i], value);
    }
}

static const char *run(struct reader *reader, const char *program, const char *search_path, const char *const *argv,
                       const char *const *variables)
{
    static const char *const in_root[] = { "/bin/sh", "-c", "cd / && exec \"$@\"", "sh" };
    AUTO(strings_free) struct strings words = { 0 };
    AUTO(strings_free) struct strings env = { 0 };
    struct buffer output = { 0 };
    for (size_t i = 0; i < COUNT_OF(in_root); i++)
        strings_add(&words, in_root[i]);
    strings_add(&words, program);
    while (*++argv)
        strings_add(&words, *argv);
    strings_add_format(&env, "PATH=%s", search_path);
    add_variables(reader, program, &env);
    for (; variables && *variables; variables++)
        strings_add(&env, *variables);
    reader->texts.failed |= words.failed || env.failed;
    struct program query = { .argv = (const char *const *)words.items,
                             .envp = (const char *const *)env.items,
                             .own_session = true };
    buffer_add_text(&output, "\n");
    if (!reader->texts.failed)
        (void)program_run(&query, ANSWER_TIMEOUT_MS, &output, NULL);
    return reader_take(reader, &output);
}

const char *tool_ask(struct reader *reader, const char *const *argv, const char *const *variables, const char *marker)
{
    char program[PATH_MAX];
    const char *search_path = trusted_search_path(reader);
    const char *at = search_path;
    for (size_t i = 0; i < MAX_ATTEMPTS && reader->status == 0 && next_program(reader->planner, &at, argv[0], program);
         i++) {
        const char *answer = strstr(run(reader, program, search_path, argv, variables), marker);
        if (answer) {
            answer += strlen(marker);
            return reader_format(reader, "%.*s", (int)strcspn(answer, "\r\n"), answer);
        }
    }
    return NULL;
}

void tool_report_silence(struct reader *reader, const char *program)
{
    const char *message = reader_format(reader,
                                        "no %s in a system folder or a dot-folder of your home told its default "
                                        "registry: name one in its settings, or use --allow-host",
                                        program);
    if (reader->host_count)
        strings_add_format(&reader->planner->plan->notices, "--allow-registry %s: %s", reader->tool, message);
    else
        reader_fail(reader, CORDON_ERROR_UNAVAILABLE, "%s", message);
}
