#include "plan/toolchains/build_variables.h"

#include "plan/secret_text.h"
#include "plan/show.h"
#include "plan/toolchains/installation.h"
#include "plan/toolchains/node_packages.h"
#include "plan/toolchains/programs.h"
#include "plan/variable_kinds.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_NAMED_PATHS = 64 };

static const char *slash_before(const char *path, const char *end)
{
    while (end > path)
        if (*--end == '/')
            return end;
    return NULL;
}

/* A search path may as well name another project, with its secrets. So its name must be that of a library's place. */
static bool is_library_place(const char *real)
{
    static const char *const patterns[] = { "*/lib",           "*/lib[0-9s]*", "*/lib/*-linux-*", "*/lib/perl*",
                                            "*/lib/locale",    "*/include",    "*/include/*",     "*/pkgconfig",
                                            "*/site-packages", "*/aclocal",    "*.jar",           "*.cmake" };
    static const char *const marks[] = { ".git", ".env" };
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (path_join(path, real, marks[i]) && access(path, F_OK) == 0)
            return false;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        /* Each is held against the last one or two names, so that the name of a folder far above does not count. */
        const char *tail = path_name(real) - 1;
        if (strchr(patterns[i] + 2, '/'))
            tail = slash_before(real, tail);
        if (tail && fnmatch(patterns[i], tail, 0) == 0)
            return true;
    }
    return false;
}

/* Whether the command could create the missing file, as it would a log. */
static bool could_be_made(const struct planner *planner, char *real)
{
    path_to_parent(real);
    const struct entry *holder = view_find(&planner->plan->view, real);
    return planner_shows(planner, real) || (holder && holder->kind == ENTRY_PRIVATE && text_equal(holder->path, real));
}

/* Returns false if what the variable needs is hidden. */
static bool show_named(struct planner *planner, enum variable_kind kind, const char *path)
{
    char inner[PATH_MAX];
    AUTO_RESOLUTION found;
    if (!resolve(path, &found))
        return kind != VARIABLE_PRELOAD || could_be_made(planner, found.real);
    /* In flags, a folder above the workspace is a prefix to rewrite. */
    if (S_ISCHR(found.status.st_mode) || (kind == VARIABLE_FLAGS && path_within(planner->plan->workspace, found.real)))
        return true;
    if (planner_planted_link(planner, &found))
        return false;
    if (planner_shows(planner, found.real))
        return installation_show_whole(planner, path);
    if (kind == VARIABLE_PREFIXES) {
        show_links(planner, &found, ORIGIN_TOOLCHAIN);
        installation_show(planner, found.real);
        return path_join(inner, found.real, "lib") && planner_shows(planner, inner);
    }
    if (kind == VARIABLE_PROGRAM)
        programs_show(planner, "/", path);
    else if (is_library_place(found.real))
        installation_show_whole(planner, path);
    else if (path_join(inner, found.real, "package") && node_packages_show_modules(planner, inner))
        show_links(planner, &found, ORIGIN_TOOLCHAIN);
    return planner_shows(planner, found.real);
}

/* Finds the absolute paths in a list or in flags, such as those of "-I/a -Wl,-rpath,/b". Sets `hidden` to one of them
 * that stays hidden. */
static void show_all_named(struct planner *planner, enum variable_kind kind, const char *value, char hidden[PATH_MAX])
{
    const char *separators = kind == VARIABLE_PATHS || kind == VARIABLE_PREFIXES ? ":" : " \t\n\"':,=";
    size_t seen = 0;
    for (const char *at = value; *(at += strspn(at, separators)) && seen < MAX_NAMED_PATHS;
         at += strcspn(at, separators)) {
        const char *start = at + (text_after(at, "-I") || text_after(at, "-L") ? 2 : 0);
        char path[PATH_MAX];
        if (*start != '/' || !text_print(path, sizeof(path), "%.*s", (int)strcspn(start, separators), start))
            continue;
        seen++;
        if (!show_named(planner, kind, path))
            memcpy(hidden, path, strlen(path) + 1);
    }
}

static bool can_be_written(const struct planner *planner, const char *path)
{
    AUTO_RESOLUTION found;
    resolve_in(planner->plan->cwd, path, &found);
    return planner_can_write(planner, found.real);
}

static void pass_variable(struct planner *planner, enum variable_kind kind, const char *name, const char *value)
{
    struct plan *plan = planner->plan;
    char hidden[PATH_MAX] = "";
    /* An outer make's job server is not passed on, and with it come the variables of that make's command line. */
    if (text_equal(name, "MAKEFLAGS") && (strstr(value, "--jobserver") || strstr(value, "-- ")))
        return;
    if (kind == VARIABLE_IDENTITY ? secret_text_has_url_password(value) : secret_text_is_suspect(value)) {
        strings_add_format(&plan->notices, "%s seems to hold a secret, and is not passed on; --env %s passes it", name,
                           name);
        return;
    }
    if (kind == VARIABLE_OUTPUT && !can_be_written(planner, value))
        return;
    if (kind > VARIABLE_SETTING && kind != VARIABLE_OUTPUT)
        show_all_named(planner, kind, value, hidden);
    if (hidden[0] && kind == VARIABLE_PRELOAD) {
        if (access(hidden, F_OK) == 0)
            strings_add_format(&plan->notices,
                               "%s is not passed on, since it names '%s', which is hidden; --read shows it", name,
                               hidden);
        return;
    }
    if (hidden[0])
        strings_add_format(&plan->notices, "%s names '%s', which is hidden; --read shows it", name, hidden);
    strings_add_format(&plan->env, "%s=%s", name, value);
}

void build_variables_pass(struct planner *planner)
{
    const struct plan *plan = planner->plan;
    /* There is no project of the caller's to build, and a served sandbox is not the caller's at all. */
    if (plan->workspace_is_empty)
        return;
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        enum variable_kind kind = variable_kind_of(*assignment);
        char name[VARIABLE_MAX_NAME_LENGTH + 1];
        if (kind == VARIABLE_UNLISTED || (kind > VARIABLE_PORTABLE && plan->isolation.tier > TIER_PROCESS) ||
            !text_print(name, sizeof(name), "%.*s", (int)strcspn(*assignment, "="), *assignment))
            continue;
        if (!strings_value(&plan->stated_env, name) && !strings_value(&plan->env, name))
            pass_variable(planner, kind, name, *assignment + strlen(name) + 1);
    }
}
