#include "plan/toolchains/installation.h"

#include "plan/cover.h"
#include "plan/show.h"

#include <string.h>

/* Version managers and installations that are shown whole, by the name of their folder. */
static const char *const manager_names[] = {
    ".pyenv", ".rbenv", ".nodenv", ".goenv", ".jenv",    ".plenv",  ".nvm",    ".asdf",      ".volta", ".sdkman",
    ".rvm",   ".ghcup", ".opam",   ".elan",  ".juliaup", ".rustup", ".dotnet", ".linuxbrew", "mise",   "fnm",
};

/* Beside a "bin", one of these marks the folder above as an installation. */
static const char *const installation_marks[] = {
    "pyvenv.cfg", "conda-meta", "jmods", "lib/modules", "go.env", "Cellar"
};

static const char *const prefix_parts[] = { "lib", "lib64", "libexec", "include", "share", "versions" };

/* Of ~/.local, whose "share" is every application's private data. */
static const char *const local_parts[] = { "lib", "pipx/venvs", "share/pipx/venvs", "share/uv/tools",
                                           "share/uv/python" };

static const char *const credentials_beside[] = { "credentials", "credentials.toml", "credentials.json", "auth.json",
                                                  ".npmrc",      "etc/npmrc",        ".condarc",         ".netrc" };

static bool exists_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return path_join(path, folder, name) && access(path, F_OK) == 0;
}

bool installation_is_too_wide(const struct planner *planner, const char *real)
{
    const struct entry *entry = view_find(&planner->plan->view, real);
    return path_within(planner->host_home, real) || path_within(planner->plan->workspace, real) ||
           (entry && entry->kind != ENTRY_BIND && strcmp(entry->path, real) == 0);
}

bool installation_show_whole(struct planner *planner, const char *path)
{
    AUTO_RESOLUTION root;
    if (!resolve(path, &root) || planner_planted_link(planner, &root))
        return false;
    if (planner_shows(planner, root.real)) {
        show_links(planner, &root, ORIGIN_TOOLCHAIN);
        return true;
    }
    if (installation_is_too_wide(planner, root.real) || !show_if_present(planner, "/", path, ORIGIN_TOOLCHAIN))
        return false;
    for (size_t i = 0; S_ISDIR(root.status.st_mode) && i < COUNT_OF(credentials_beside); i++) {
        if (!exists_in(root.real, credentials_beside[i]))
            continue;
        AUTO_RESOLUTION secret;
        if (resolve_in(root.real, credentials_beside[i], &secret))
            cover_hidden(planner, &secret, ORIGIN_CREDENTIAL);
    }
    return true;
}

static void show_parts(struct planner *planner, const char *prefix, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        show_if_present(planner, prefix, parts[i], ORIGIN_TOOLCHAIN);
}

bool installation_show_manager(struct planner *planner, const char *folder)
{
    char root[PATH_MAX];
    text_print(root, sizeof(root), "%s", folder);
    do {
        for (size_t i = 0; i < COUNT_OF(manager_names); i++)
            if (strcmp(path_name(root), manager_names[i]) == 0 && installation_show_whole(planner, root))
                return true;
    } while (path_to_parent(root));
    return false;
}

/* Cargo's own folder stays private and writable. Its downloads are shown only where none could be made anew. */
static void show_rust(struct planner *planner, const char *cargo_home)
{
    static const char *const downloads[] = { "registry", "git" };
    char rustup[PATH_MAX];
    if (planner->policy->net == NET_NONE && !plan_has_gate(planner->plan))
        show_parts(planner, cargo_home, downloads, COUNT_OF(downloads));
    if (!getenv("RUSTUP_HOME") && path_join(rustup, planner->host_home, ".rustup"))
        installation_show_whole(planner, rustup);
}

static bool is_program_folder(const char *folder)
{
    const char *name = path_name(folder);
    return strcmp(name, "bin") == 0 || strcmp(name, "sbin") == 0 || strcmp(name, "shims") == 0;
}

void installation_show(struct planner *planner, const char *prefix)
{
    if (installation_is_too_wide(planner, prefix))
        return;
    if (strcmp(path_name(prefix), ".cargo") == 0 || text_equal(prefix, getenv("CARGO_HOME"))) {
        show_rust(planner, prefix);
        return;
    }
    if (strcmp(path_name(prefix), ".local") == 0) {
        show_parts(planner, prefix, local_parts, COUNT_OF(local_parts));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(installation_marks); i++)
        if (exists_in(prefix, installation_marks[i]) && installation_show_whole(planner, prefix))
            return;
    show_parts(planner, prefix, prefix_parts, COUNT_OF(prefix_parts));
}

void installation_show_around(struct planner *planner, const char *folder)
{
    char prefix[PATH_MAX];
    text_print(prefix, sizeof(prefix), "%s", folder);
    if (is_program_folder(folder) && path_to_parent(prefix))
        installation_show(planner, prefix);
}
