#include "sandbox/learn/places.h"

#include <fnmatch.h>
#include <string.h>

/* Each list is of patterns between spaces. Those of paths that are not absolute start from the home. */
static const char shared_folders[] = "/ /home /home/* /root /mnt /media /media/* /srv /run /run/user /run/user/* /var "
                                     "/var/lib /var/log /var/cache /var/home /var/home/* /tmp /var/tmp .config .cache "
                                     ".local .local/share .local/state";
static const char package_caches[] =
    ".npm .yarn .ccache .gradle .m2/repository .cargo/registry .cargo/git .cargo/.*-cache* .local/share/pnpm/store "
    ".cache/pip .cache/uv .cache/pypoetry .cache/yarn .cache/pnpm .cache/node .cache/node-gyp .cache/go-build "
    ".cache/ccache .cache/sccache .cache/pre-commit " HOME_GO_CACHE;
static const char secret_files[] =
    ".env .env.* .envrc *.env credentials .credentials *credentials.json *credentials.y*ml *credentials.toml "
    "*credentials.db *creds.json auth.json secret secrets secrets.json secrets.y*ml secrets.toml *.secret token "
    "token.json .*token *.token *api_token *access_token *auth_token *hub_token krb5cc_* id_rsa id_dsa id_ecdsa* "
    "id_ed25519* *.key *.p12 *.pfx *.jks *.kdbx *.tfstate "
    ".*history fish_history .Xauthority cookies cookies.sqlite login?data logins.json key4.db *.vscdb *.keyring "
    "*credentials.csv *accessKeys.csv";
static const char harmless_files[] = "*.example *.sample *.template *.pub";
static const char secret_folders[] =
    "secrets .secrets .thunderbird BraveSoftware microsoft-edge kwalletd Local?Storage";
static const char run_unasked[] =
    "bin .local/bin .local/lib .local/share/applications .local/share/systemd .local/share/bash-completion .*rc.d "
    ".profile.d .oh-my-zsh .vim .emacs.d .vscode* .claude .codex .gemini .config/autostart .config/systemd "
    ".config/environment.d .config/fish .config/zsh .config/nvim .config/direnv .config/Code .config/opencode "
    ".config/cordon";

static bool matches(const char *list, const char *text, int flags)
{
    for (size_t length; text && *(list += strspn(list, " ")); list += length) {
        char pattern[NAME_MAX];
        length = strcspn(list, " ");
        text_print(pattern, sizeof(pattern), "%.*s", (int)length, list);
        if (fnmatch(pattern, text, FNM_PATHNAME | flags) == 0)
            return true;
    }
    return false;
}

bool places_exists_by_default(const struct planner *planner, const char *path)
{
    const struct view *view = &planner->plan->view;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (!entry->idle && path_within(entry->path, path))
            return true;
    return false;
}

bool places_is_private(const struct planner *planner, const char *path)
{
    const struct entry *holder = view_find(&planner->plan->view, path);
    return holder && holder->kind == ENTRY_PRIVATE;
}

bool places_is_scratch(const struct planner *planner, const char *path)
{
    const char *in_home = planner_name_in_home(planner, path);
    return places_is_private(planner, path) && (!in_home || in_home[0] == '.' || path_within(in_home, HOME_GO_FOLDER));
}

bool places_is_shared_folder(const struct planner *planner, const char *path)
{
    return path_within(planner->host_home, path) || matches(shared_folders, path, 0) ||
           matches(shared_folders, planner_name_in_home(planner, path), 0);
}

bool places_is_too_wide(const struct planner *planner, const char *path)
{
    return places_is_shared_folder(planner, path) || path_within(planner->plan->workspace, path);
}

bool places_is_personal_folder(const struct planner *planner, const char *path)
{
    return matches("Desktop Documents Downloads Pictures", planner_name_in_home(planner, path), 0);
}

bool places_is_cordons(const char *path)
{
    return text_ends_with(path, "/.local/state/cordon") || matches("/tmp/cordon-*-[0-9a-f]??????????[0-9a-f]", path, 0);
}

bool places_is_package_cache(const struct planner *planner, const char *path)
{
    return matches(package_caches, planner_name_in_home(planner, path), 0);
}

bool places_is_git_setting(const struct planner *planner, const char *path)
{
    return matches(".gitconfig .config/git", planner_name_in_home(planner, path), FNM_CASEFOLD);
}

bool places_is_setting(const struct planner *planner, const char *path)
{
    return matches(".* .*/* .config/*/* .config/*/*/* .local/*/*/*", planner_name_in_home(planner, path), 0);
}

bool places_has_settings_name(const char *path)
{
    return matches(".* *rc config settings *.json *.y*ml *.toml *.ini *.conf *.cfg", path_name(path), FNM_CASEFOLD);
}

bool places_has_database_name(const char *path)
{
    return matches("*.db *.db-* *.sqlite*", path_name(path), FNM_CASEFOLD);
}

bool places_has_secret_name(const char *path, mode_t mode)
{
    const char *name = path_name(path);
    if (S_ISDIR(mode))
        return matches(secret_folders, name, FNM_CASEFOLD);
    /* Services and sessions keep their tickets there, under any name. */
    if (S_ISREG(mode) && path_within(path, "/run") && !path_within(path, "/run/media"))
        return true;
    return matches(secret_files, name, FNM_CASEFOLD) && !matches(harmless_files, name, FNM_CASEFOLD);
}

static bool is_on_search_path(const char *path)
{
    const char *at = getenv("PATH");
    for (size_t length; at && *(at += strspn(at, ":")); at += length) {
        char folder[PATH_MAX];
        length = strcspn(at, ":");
        if (at[0] != '/' || !text_print(folder, sizeof(folder), "%.*s", (int)length, at))
            continue;
        path_clean(folder);
        if (path_within(path, folder) || path_within(folder, path))
            return true;
    }
    return false;
}

bool places_is_run_unasked(const struct planner *planner, const char *path, mode_t mode)
{
    const char *in_home = planner_name_in_home(planner, path);
    return (!S_ISDIR(mode) && matches(".*", in_home, 0)) || matches(run_unasked, in_home, FNM_LEADING_DIR) ||
           is_on_search_path(path) || matches("/var/spool", path, FNM_LEADING_DIR);
}

const char *places_abbreviate(const struct planner *planner, const char *path, char out[PATH_MAX])
{
    const char *in_home = planner_name_in_home(planner, path);
    text_print(out, PATH_MAX, "%s%s", !in_home ? "" : in_home[0] ? "~/" : "~", in_home ? in_home : path);
    return out;
}
