#include "plan/toolchains/toolchains.h"

#include "plan/toolchains/build_variables.h"
#include "plan/toolchains/installation.h"
#include "plan/toolchains/programs.h"

#include <string.h>

enum { MAX_PATH_FOLDERS = 128 };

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

/* Only the terminal's own entry, so that it does not matter what else is in a folder that a variable names. */
static void show_terminal_entry(struct planner *planner, const char *folder, int length)
{
    const char *terminal = getenv("TERM");
    char path[PATH_MAX];
    if (terminal && terminal[0] && !strchr(terminal, '/') && folder[0] == '/' &&
        text_print(path, sizeof(path), "%.*s/%c/%s", length, folder, terminal[0], terminal) && access(path, F_OK) == 0)
        installation_show_whole(planner, path);
}

/* What TERM and TZ lead to. */
static void show_presentation(struct planner *planner)
{
    static const char *const names[] = { "TERMINFO", "TERMINFO_DIRS" };
    const char *zone = getenv("TZ");
    char own[PATH_MAX];
    if (planner->host_home[0] && path_join(own, planner->host_home, ".terminfo"))
        show_terminal_entry(planner, own, PATH_MAX);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *at = getenv(names[i]);
        if (at)
            strings_add_format(&planner->plan->env, "%s=%s", names[i], at);
        for (size_t seen = 0; at && *(at += strspn(at, ":")) && seen < MAX_PATH_FOLDERS; at += strcspn(at, ":"), seen++)
            show_terminal_entry(planner, at, (int)strcspn(at, ":"));
    }
    struct stat status;
    if (zone && (zone += zone[0] == ':')[0] == '/' && stat(zone, &status) == 0 && S_ISREG(status.st_mode))
        installation_show_whole(planner, zone);
}

int toolchains_show(struct planner *planner, cordon_error *error)
{
    const char *cargo_home = getenv("CARGO_HOME");
    (void)error;
    for (size_t i = 0; i < COUNT_OF(locators); i++) {
        const char *value = getenv(locators[i].name);
        if (value && (!locators[i].shown || (value[0] == '/' && installation_show_whole(planner, value))))
            strings_add_format(&planner->plan->env, "%s=%s", locators[i].name, value);
    }
    /* Anywhere but in the private home it would be read-only, and cargo does better with its default. */
    if (cargo_home && planner->host_home[0] && path_within(cargo_home, planner->host_home))
        strings_add_format(&planner->plan->env, "CARGO_HOME=%s", cargo_home);
    /* The caller's own PATH: one that the policy states only says where to look, and opens nothing. */
    const char *at = getenv("PATH");
    for (size_t seen = 0; at && *(at += strspn(at, ":")) && seen < MAX_PATH_FOLDERS; at += strcspn(at, ":"), seen++) {
        char path[PATH_MAX];
        if (*at != '/' || !text_print(path, sizeof(path), "%.*s", (int)strcspn(at, ":"), at))
            continue;
        path_clean(path);
        programs_show_folder(planner, path);
    }
    show_presentation(planner);
    build_variables_pass(planner);
    return 0;
}
