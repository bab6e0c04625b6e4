/* What no grant opens: credential stores, and Cordon's own state, config and programs. */
#include "plan/secrets.h"

#include "build_config.h"
#include "os/places.h"

#include <string.h>

/* Those that are relative are in the home directory. */
static const char *const credential_stores[] = {
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".git-credentials",
    ".password-store",
    ".vault-token",
    ".pki",
    ".oci",
    ".terraformrc",
    ".terraform.d",
    ".mozilla",
    ".config/gcloud",
    ".config/gh",
    ".config/glab-cli",
    ".config/git/credentials",
    ".config/containers/auth.json",
    ".config/rclone",
    ".config/sops",
    ".config/op",
    ".config/google-chrome",
    ".config/chromium",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".local/share/keyrings",
    ".cache/huggingface/token",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/security/opasswd",
    "/etc/krb5.keytab",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_dsa_key",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/kubernetes",
    "/etc/wireguard",
    "/etc/NetworkManager/system-connections",
};

bool survey_withholds(const struct survey *survey, const char *real)
{
    const char *in_home = survey->host_home[0] ? path_relative(real, survey->host_home) : NULL;
    for (size_t i = 0; i < COUNT_OF(credential_stores); i++)
        if (credential_stores[i][0] == '/' ? path_within(real, credential_stores[i])
                                           : in_home && path_within(in_home, credential_stores[i]))
            return true;
    for (size_t i = 0; i < survey->policy->deny.count; i++) {
        AUTO_RESOLUTION denied;
        if (resolve_in(survey->base, survey->policy->deny.items[i], &denied) && path_within(real, denied.real))
            return true;
    }
    return false;
}

/* The first thing that the policy names at or beneath the host's `real`. */
static const struct entry *grant_within(const struct survey *survey, const char *real, bool writable_only)
{
    const struct view *view = &survey->plan->view;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->kind == ENTRY_BIND && entry->origin >= ORIGIN_GIT && entry->origin <= ORIGIN_MOUNT &&
            (entry->writable || !writable_only) && path_within(entry->source, real))
            return entry;
    return NULL;
}

static bool is_empty_folder(const char *path)
{
    AUTO_CLOSEDIR DIR *listing = look_listing(path);
    return listing && !look_next(listing, path);
}

static int hide_credentials(struct survey *survey, const char *home, const char *name, cordon_error *error)
{
    char path[PATH_MAX];
    if ((name[0] != '/' && !home[0]) || !path_join(path, home, name) ||
        (look_access(path, F_OK) < 0 && errno != EACCES))
        return 0;
    AUTO_RESOLUTION store;
    /* Some people link a store to /dev/null to be rid of it. */
    if (!resolve(path, &store) || S_ISCHR(store.status.st_mode))
        return 0;
    const struct entry *grant = grant_within(survey, store.real, false);
    if (grant && !survey->plan->config.allow_credentials)
        return fail(error, CORDON_ERROR_REFUSED,
                    "'%s' is in the credential store '%s'; granting it takes allow_credentials: true in the deployment "
                    "config",
                    grant->source, path);
    /* Distributions ship some of the system's empty, and under Landlock alone a hole in /etc takes a rule for each
     * file. */
    if (name[0] == '/' && S_ISDIR(store.status.st_mode) && (store.status.st_mode & S_IROTH) &&
        is_empty_folder(store.real))
        return 0;
    if (!grant || strcmp(grant->source, store.real) != 0)
        cover_hidden(survey, &store, ORIGIN_CREDENTIAL);
    return 0;
}

static bool any_grant_holds(const struct survey *survey, const char *real)
{
    const struct view *view = &survey->plan->view;
    for (size_t i = 0; i < view->count; i++)
        if (view->entries[i].kind == ENTRY_BIND && view->entries[i].origin >= ORIGIN_GIT &&
            path_within(real, view->entries[i].source))
            return true;
    return false;
}

/* Nothing can be mounted over a folder that is missing, and the command could then make it, or see it once made. */
static void assume_made(struct survey *survey, struct resolution *folder)
{
    strings_add(&survey->plan->folders_to_make, folder->real);
    folder->cause = 0;
    folder->status = (struct stat){ .st_mode = S_IFDIR | 0700, .st_uid = survey->plan->uid };
}

static int hide_state_at(struct survey *survey, const char *path, bool in_use, cordon_error *error)
{
    AUTO_RESOLUTION state;
    if (!resolve(path, &state) && state.cause == ENOENT && in_use && any_grant_holds(survey, state.real))
        assume_made(survey, &state);
    const struct entry *grant = grant_within(survey, state.real, false);
    if (grant)
        return fail(error, CORDON_ERROR_REFUSED, "'%s' is in Cordon's state folder, which no sandbox may see",
                    grant->source);
    if (!state.cause)
        cover_hidden(survey, &state, ORIGIN_CORDON);
    return 0;
}

/* The usual folder holds a signing key too, whichever is in use now. */
static int hide_state(struct survey *survey, cordon_error *error)
{
    char path[PATH_MAX] = "";
    char usual[PATH_MAX];
    int status = place_state(path, NULL) < 0 ? 0 : hide_state_at(survey, path, true, error);
    if (status < 0 || place_usual_state(usual, NULL) < 0 || strcmp(usual, path) == 0 || look_access(usual, F_OK) < 0)
        return status;
    return hide_state_at(survey, usual, false, error);
}

static int protect_own(struct survey *survey, const char *path, bool is_folder, cordon_error *error)
{
    AUTO_RESOLUTION found;
    if (!resolve(path, &found) && found.cause == ENOENT && is_folder && survey_can_write(survey, found.real))
        assume_made(survey, &found);
    const struct entry *grant = grant_within(survey, found.real, true);
    if (grant)
        return fail(error, CORDON_ERROR_REFUSED, "'%s' is Cordon's own config or program, which no sandbox may write",
                    grant->source);
    cover_protected(survey, &found, ORIGIN_CORDON, false);
    return 0;
}

static int protect_config(struct survey *survey, cordon_error *error)
{
    const struct strings *files = &survey->plan->config.files;
    char folder[PATH_MAX];
    int status = protect_own(survey, PLACE_SYSTEM_CONFIG, true, error);
    if (status == 0 && place_user_config(folder, NULL) == 0)
        status = protect_own(survey, folder, true, error);
    for (size_t i = 0; status == 0 && i < files->count; i++)
        status = protect_own(survey, files->items[i], false, error);
    return status;
}

/* Programs that lie side by side are a build, not an installation: --unprotect lets a sandbox rebuild them. */
static void protect_build(struct survey *survey, const char *folder)
{
    AUTO_CLOSEDIR DIR *listing = survey_can_write(survey, folder) ? look_listing(folder) : NULL;
    for (struct dirent *entry; listing && (entry = look_next(listing, folder));)
        if (entry->d_type != DT_DIR && (strcmp(entry->d_name, "cordon") == 0 || text_after(entry->d_name, "cordon-") ||
                                        text_after(entry->d_name, "libcordon.so")))
            cover_by_default(survey, folder, entry->d_name, false);
}

static int protect_programs(struct survey *survey, cordon_error *error)
{
    char self[PATH_MAX];
    char companions[PATH_MAX];
    if (place_self(self, NULL) < 0 || place_program(GUEST_PROGRAM, companions, NULL) < 0)
        return 0;
    path_to_parent(companions);
    if (text_equal(path_relative(self, companions), path_name(self))) {
        protect_build(survey, companions);
        return 0;
    }
    int status = protect_own(survey, companions, false, error);
    /* A program that links the library statically is not Cordon's to protect. */
    if (status == 0 && (strcmp(path_name(self), "cordon") == 0 || text_after(path_name(self), "libcordon.")))
        status = protect_own(survey, self, false, error);
    if (status == 0 && path_join(self, companions, BIN_FROM_LIBEXEC "/cordon") && look_access(self, F_OK) == 0)
        status = protect_own(survey, self, false, error);
    return status;
}

/* A HOME that points elsewhere, as in many CI jobs, does not open the stores in the account's own. */
static int hide_account_credentials(struct survey *survey, cordon_error *error)
{
    if (!survey->account_home[0])
        return 0;
    AUTO_RESOLUTION home;
    bool granted = resolve(survey->account_home, &home) &&
                   (any_grant_holds(survey, home.real) || grant_within(survey, home.real, false));
    int status = 0;
    for (size_t i = 0; granted && status == 0 && i < COUNT_OF(credential_stores); i++)
        if (credential_stores[i][0] != '/')
            status = hide_credentials(survey, home.real, credential_stores[i], error);
    return status;
}

int survey_secrets(struct survey *survey, cordon_error *error)
{
    int status = protect_config(survey, error);
    if (status == 0)
        status = protect_programs(survey, error);
    if (status == 0)
        status = hide_state(survey, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(credential_stores); i++)
        status = hide_credentials(survey, survey->host_home, credential_stores[i], error);
    return status < 0 ? status : hide_account_credentials(survey, error);
}
