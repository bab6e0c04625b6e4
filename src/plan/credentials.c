#include "plan/credentials.h"

#include "plan/cover.h"
#include "plan/path_patterns.h"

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
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".gemini/.env",
    ".local/share/opencode/auth.json",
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

const char *credentials_store_of(const char *home, const char *path)
{
    const char *in_home = home[0] ? path_relative(path, home) : NULL;
    for (size_t i = 0; i < COUNT_OF(credential_stores); i++)
        if (credential_stores[i][0] == '/' ? path_within(path, credential_stores[i])
                                           : in_home && path_within(in_home, credential_stores[i]))
            return credential_stores[i];
    return NULL;
}

bool credentials_must_stay_hidden(const struct planner *planner, const char *real)
{
    return credentials_store_of(planner->host_home, real) || credentials_are_denied(planner, real);
}

bool credentials_are_denied(const struct planner *planner, const char *real)
{
    for (size_t i = 0; i < planner->policy->deny.count; i++) {
        AUTO_RESOLUTION denied;
        if (resolve_in(planner->base, planner->policy->deny.items[i], &denied) && path_within(real, denied.real))
            return true;
    }
    return path_patterns_deny(planner, real);
}

static bool is_empty_folder(const char *path)
{
    AUTO_CLOSEDIR DIR *listing = host_lookup_listing(path);
    return listing && !host_lookup_next(listing, path);
}

static int hide_store(struct planner *planner, const char *home, const char *name, cordon_error *error)
{
    char path[PATH_MAX];
    struct stat status;
    if ((name[0] != '/' && !home[0]) || !path_join(path, home, name))
        return 0;
    /* The user may log in while the sandbox lives. */
    bool may_appear = name[0] != '/' && planner_grant_contains(planner, path);
    if (!may_appear && host_lookup_status(path, &status) < 0 && errno != EACCES)
        return 0;
    AUTO_RESOLUTION store;
    if (!resolve(path, &store) && name[0] != '/')
        cover_hidden(planner, &store, ORIGIN_CREDENTIAL);
    /* Some people link a store to /dev/null to be rid of it. */
    if (store.cause || S_ISCHR(store.status.st_mode))
        return 0;
    const struct entry *grant = planner_grant_within(planner, store.real, false);
    if (grant && !planner->plan->config.allow_credentials)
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
        cover_hidden(planner, &store, ORIGIN_CREDENTIAL);
    return 0;
}

/* A HOME that points elsewhere, as in many CI jobs, does not open the stores in the account's own. */
static int hide_stores_of_account(struct planner *planner, cordon_error *error)
{
    if (!planner->account_home[0])
        return 0;
    AUTO_RESOLUTION home;
    bool granted = resolve(planner->account_home, &home) &&
                   (planner_grant_contains(planner, home.real) || planner_grant_within(planner, home.real, false));
    int status = 0;
    for (size_t i = 0; granted && status == 0 && i < COUNT_OF(credential_stores); i++)
        if (credential_stores[i][0] != '/')
            status = hide_store(planner, home.real, credential_stores[i], error);
    return status;
}

int credentials_hide(struct planner *planner, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(credential_stores); i++)
        status = hide_store(planner, planner->host_home, credential_stores[i], error);
    return status < 0 ? status : hide_stores_of_account(planner, error);
}
