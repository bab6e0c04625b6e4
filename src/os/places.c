#include "os/places.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "build_config.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

/* Not through the name service, whose libraries a static program cannot load. */
static const char *listed_home(char *storage, size_t size)
{
    struct passwd account;
    struct passwd *found = NULL;
    FILE *accounts = fopen("/etc/passwd", "re");
    if (!accounts)
        return "";
    while (fgetpwent_r(accounts, &account, storage, size, &found) == 0 && found->pw_uid != geteuid())
        continue;
    (void)fclose(accounts);
    return found ? found->pw_dir : "";
}

int place_home(char out[PATH_MAX], cordon_error *error)
{
    const char *home = getenv("HOME");
    char storage[4096];
    if (!home || home[0] != '/')
        home = listed_home(storage, sizeof(storage));
    if (home[0] != '/' || !text_print(out, PATH_MAX, "%s", home))
        return fail(error, CORDON_ERROR_INVALID, "there is no home directory: set HOME to an absolute path");
    path_clean(out);
    return 0;
}

static int xdg_place(const char *variable, const char *in_home, char out[PATH_MAX], cordon_error *error)
{
    const char *base = getenv(variable);
    char home[PATH_MAX];
    bool stated = base && base[0] == '/';
    if (!stated && place_home(home, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (!text_print(out, PATH_MAX, "%s/%s/cordon", stated ? base : home, stated ? "" : in_home))
        return fail_errno(error, "use %s", variable);
    path_clean(out);
    return 0;
}

int place_usual_state(char out[PATH_MAX], cordon_error *error)
{
    return xdg_place("XDG_STATE_HOME", ".local/state", out, error);
}

int place_state(char out[PATH_MAX], cordon_error *error)
{
    const char *stated = getenv("CORDON_STATE_DIR");
    char current[PATH_MAX] = "/";
    if (!stated || !stated[0])
        return place_usual_state(out, error);
    if ((stated[0] != '/' && !getcwd(current, sizeof(current))) || !path_join(out, current, stated))
        return fail_errno(error, "use CORDON_STATE_DIR");
    path_clean(out);
    return 0;
}

int place_user_config(char out[PATH_MAX], cordon_error *error)
{
    return xdg_place("XDG_CONFIG_HOME", ".config", out, error);
}

int place_leave_directory(cordon_error *error)
{
    static const char *const variables[] = { "CORDON_STATE_DIR", "CORDON_CONFIG" };
    char current[PATH_MAX];
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *stated = getenv(variables[i]);
        bool relative = stated && stated[0] && stated[0] != '/' && !text_after(stated, "~/");
        if (relative && (!getcwd(current, sizeof(current)) || !path_join(path, current, stated) ||
                         setenv(variables[i], path, true) < 0))
            return fail_errno(error, "use %s", variables[i]);
    }
    return chdir("/") < 0 ? fail_errno(error, "leave the working directory") : 0;
}

static bool holds_program(const char *base, const char *folder, const char *name, char out[PATH_MAX])
{
    char relative[PATH_MAX];
    if (!path_join(relative, folder, name) || !path_join(out, base, relative))
        return false;
    path_clean(out);
    return access(out, X_OK) == 0;
}

int place_program(const char *name, char out[PATH_MAX], cordon_error *error)
{
    static const char *const folders[] = { ".", LIBEXEC_FROM_BIN, LIBEXEC_FROM_LIB, LIBEXEC_DIR };
    char base[PATH_MAX];
    if (place_self(base, NULL) < 0 || !path_to_parent(base))
        strcpy(base, LIBEXEC_DIR);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (holds_program(base, folders[i], name, out))
            return 0;
    return fail(error, CORDON_ERROR_UNAVAILABLE, "%s is neither in '%s' nor in '%s': install Cordon again", name, base,
                LIBEXEC_DIR);
}

int place_command(char out[PATH_MAX], cordon_error *error)
{
    char folder[PATH_MAX];
    int status = place_program(GUEST_PROGRAM, folder, error);
    if (status < 0)
        return status;
    path_to_parent(folder);
    if (holds_program(folder, ".", "cordon", out) || holds_program(folder, BIN_FROM_LIBEXEC, "cordon", out))
        return 0;
    return fail(error, CORDON_ERROR_UNAVAILABLE, "the command cordon is not at '%s': install Cordon again", out);
}
