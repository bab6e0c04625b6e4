/* The toolchains that PATH and the locator variables lead to. Only the parts that a program needs are shown, since the
 * folder above a "bin" may as well be a project or hold an account's tokens. */
#include "plan/toolchains.h"

#include "os/file.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_PATH_FOLDERS = 128, MAX_LINKED_PROGRAMS = 512 };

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

/* Variables that are passed on. Those marked name something that is shown for their sake. */
static const struct {
    const char *name;
    bool shown;
} locators[] = {
    { "PYENV_ROOT", true },
    { "RBENV_ROOT", true },
    { "NVM_DIR", true },
    { "ASDF_DIR", true },
    { "ASDF_DATA_DIR", true },
    { "VOLTA_HOME", true },
    { "SDKMAN_DIR", true },
    { "RUSTUP_HOME", true },
    { "JAVA_HOME", true },
    { "GOROOT", true },
    { "DOTNET_ROOT", true },
    { "VIRTUAL_ENV", true },
    { "CONDA_PREFIX", true },
    { "CUDA_HOME", true },
    { "SSL_CERT_FILE", true },
    { "SSL_CERT_DIR", true },
    { "CURL_CA_BUNDLE", true },
    { "GIT_SSL_CAINFO", true },
    { "NIX_SSL_CERT_FILE", true },
    { "REQUESTS_CA_BUNDLE", true },
    { "NODE_EXTRA_CA_CERTS", true },
    { "LOCALE_ARCHIVE", true },
    { "TZDIR", true },
    { "PYENV_VERSION", false },
    { "RBENV_VERSION", false },
    { "RUSTUP_TOOLCHAIN", false },
};

static bool exists_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return path_join(path, folder, name) && access(path, F_OK) == 0;
}

/* Shared folders and those above the workspace hold more than programs. */
static bool is_too_wide(const struct survey *survey, const char *real)
{
    const struct entry *entry = view_find(&survey->plan->view, real);
    return path_within(survey->host_home, real) || path_within(survey->plan->workspace, real) ||
           (entry && entry->kind != ENTRY_BIND && strcmp(entry->path, real) == 0);
}

bool show_toolchain(struct survey *survey, const char *path)
{
    AUTO_RESOLUTION root;
    if (!resolve(path, &root) || survey_planted_link(survey, &root))
        return false;
    if (survey_shows(survey, root.real)) {
        show_links(survey, &root, ORIGIN_TOOLCHAIN);
        return true;
    }
    if (is_too_wide(survey, root.real) || !show_if_present(survey, "/", path, ORIGIN_TOOLCHAIN))
        return false;
    for (size_t i = 0; S_ISDIR(root.status.st_mode) && i < COUNT_OF(credentials_beside); i++) {
        if (!exists_in(root.real, credentials_beside[i]))
            continue;
        AUTO_RESOLUTION secret;
        if (resolve_in(root.real, credentials_beside[i], &secret))
            cover_hidden(survey, &secret, ORIGIN_CREDENTIAL);
    }
    return true;
}

static void show_parts(struct survey *survey, const char *prefix, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        show_if_present(survey, prefix, parts[i], ORIGIN_TOOLCHAIN);
}

static bool show_manager(struct survey *survey, const char *folder)
{
    char root[PATH_MAX];
    text_print(root, sizeof(root), "%s", folder);
    do {
        for (size_t i = 0; i < COUNT_OF(manager_names); i++)
            if (strcmp(path_name(root), manager_names[i]) == 0 && show_toolchain(survey, root))
                return true;
    } while (path_to_parent(root));
    return false;
}

/* Cargo's own folder stays private and writable. Its downloads are lent only where none could be made anew. */
static void show_rust(struct survey *survey, const char *cargo_home)
{
    static const char *const downloads[] = { "registry", "git" };
    char rustup[PATH_MAX];
    if (survey->policy->net == NET_NONE && !plan_has_gate(survey->plan))
        show_parts(survey, cargo_home, downloads, COUNT_OF(downloads));
    if (!getenv("RUSTUP_HOME") && path_join(rustup, survey->host_home, ".rustup"))
        show_toolchain(survey, rustup);
}

static bool is_program_folder(const char *folder)
{
    const char *name = path_name(folder);
    return strcmp(name, "bin") == 0 || strcmp(name, "sbin") == 0 || strcmp(name, "shims") == 0;
}

void show_installation(struct survey *survey, const char *prefix)
{
    if (is_too_wide(survey, prefix))
        return;
    if (strcmp(path_name(prefix), ".cargo") == 0 || text_equal(prefix, getenv("CARGO_HOME"))) {
        show_rust(survey, prefix);
        return;
    }
    if (strcmp(path_name(prefix), ".local") == 0) {
        show_parts(survey, prefix, local_parts, COUNT_OF(local_parts));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(installation_marks); i++)
        if (exists_in(prefix, installation_marks[i]) && show_toolchain(survey, prefix))
            return;
    show_parts(survey, prefix, prefix_parts, COUNT_OF(prefix_parts));
}

static void show_prefix(struct survey *survey, const char *folder)
{
    char prefix[PATH_MAX];
    text_print(prefix, sizeof(prefix), "%s", folder);
    if (is_program_folder(folder) && path_to_parent(prefix))
        show_installation(survey, prefix);
}

void show_program(struct survey *survey, const char *folder, const char *name)
{
    AUTO_RESOLUTION program;
    if (!resolve_in(folder, name, &program) || !S_ISREG(program.status.st_mode) ||
        !(program.status.st_mode & S_IXUSR) || survey_planted_link(survey, &program))
        return;
    char holder[PATH_MAX];
    memcpy(holder, program.real, strlen(program.real) + 1);
    path_to_parent(holder);
    if (!survey_shows(survey, program.real) && !show_manager(survey, holder) &&
        !show_node_modules(survey, program.real) && !show_linked_package(survey, &program))
        show_prefix(survey, holder);
    show_found(survey, &program, ORIGIN_TOOLCHAIN, false);
}

/* Folders such as ~/.local/bin are mostly links to programs that live elsewhere. */
void show_linked_programs(struct survey *survey, const char *folder)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, folder);
    struct dirent *entry;
    for (size_t seen = 0; listing && seen < MAX_LINKED_PROGRAMS && (entry = listing_next(listing)); seen++) {
        char text[PATH_MAX];
        ssize_t length = entry->d_type == DT_LNK ? readlinkat(dirfd(listing), entry->d_name, text, sizeof(text)) : 0;
        if (length > 0 && memchr(text, '/', (size_t)length))
            show_program(survey, folder, entry->d_name);
    }
}

static void show_path_folder(struct survey *survey, const char *path)
{
    AUTO_RESOLUTION folder;
    if (!resolve(path, &folder) || !S_ISDIR(folder.status.st_mode) || survey_planted_link(survey, &folder))
        return;
    show_links(survey, &folder, ORIGIN_TOOLCHAIN);
    /* Anyone could have filled a folder that everyone can write. */
    if (survey_shows(survey, folder.real) || is_too_wide(survey, folder.real) ||
        (folder.status.st_mode & S_ISVTX && folder.status.st_mode & S_IWOTH) || show_manager(survey, path) ||
        show_manager(survey, folder.real))
        return;
    if (!show_node_modules(survey, folder.real))
        show_prefix(survey, folder.real);
    show_found(survey, &folder, ORIGIN_TOOLCHAIN, false);
    show_linked_programs(survey, folder.real);
}

/* Only the terminal's own entry, so that it does not matter what else is in a folder that a variable names. */
static void show_terminal_entry(struct survey *survey, const char *folder, int length)
{
    const char *terminal = getenv("TERM");
    char path[PATH_MAX];
    if (terminal && terminal[0] && !strchr(terminal, '/') && folder[0] == '/' &&
        text_print(path, sizeof(path), "%.*s/%c/%s", length, folder, terminal[0], terminal) && access(path, F_OK) == 0)
        show_toolchain(survey, path);
}

/* What TERM and TZ lead to. */
static void show_presentation(struct survey *survey)
{
    static const char *const names[] = { "TERMINFO", "TERMINFO_DIRS" };
    const char *zone = getenv("TZ");
    char own[PATH_MAX];
    if (survey->host_home[0] && path_join(own, survey->host_home, ".terminfo"))
        show_terminal_entry(survey, own, PATH_MAX);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *at = getenv(names[i]);
        if (at)
            strings_add_format(&survey->plan->env, "%s=%s", names[i], at);
        for (size_t seen = 0; at && *(at += strspn(at, ":")) && seen < MAX_PATH_FOLDERS; at += strcspn(at, ":"), seen++)
            show_terminal_entry(survey, at, (int)strcspn(at, ":"));
    }
    struct stat status;
    if (zone && (zone += zone[0] == ':')[0] == '/' && stat(zone, &status) == 0 && S_ISREG(status.st_mode))
        show_toolchain(survey, zone);
}

int survey_toolchains(struct survey *survey, cordon_error *error)
{
    const char *cargo_home = getenv("CARGO_HOME");
    (void)error;
    for (size_t i = 0; i < COUNT_OF(locators); i++) {
        const char *value = getenv(locators[i].name);
        if (value && (!locators[i].shown || (value[0] == '/' && show_toolchain(survey, value))))
            strings_add_format(&survey->plan->env, "%s=%s", locators[i].name, value);
    }
    /* Anywhere but in the private home it would be read-only, and cargo does better with its default. */
    if (cargo_home && survey->host_home[0] && path_within(cargo_home, survey->host_home))
        strings_add_format(&survey->plan->env, "CARGO_HOME=%s", cargo_home);
    /* The caller's own PATH: one that the policy states only says where to look, and opens nothing. */
    const char *at = getenv("PATH");
    for (size_t seen = 0; at && *(at += strspn(at, ":")) && seen < MAX_PATH_FOLDERS; at += strcspn(at, ":"), seen++) {
        char path[PATH_MAX];
        if (*at != '/' || !text_print(path, sizeof(path), "%.*s", (int)strcspn(at, ":"), at))
            continue;
        path_clean(path);
        show_path_folder(survey, path);
    }
    show_presentation(survey);
    pass_build_variables(survey);
    return 0;
}
