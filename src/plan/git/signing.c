#include "plan/git/signing.h"

#include "base/words.h"
#include "plan/git/config_file.h"
#include "plan/ssh_keys.h"

#include <string.h>

static bool is_shown(const struct planner *planner, const char *path)
{
    const char *in_home = text_after(path, "~/");
    AUTO_RESOLUTION found;
    return resolve_in(planner->host_home, in_home ? in_home : path, &found) && planner_shows(planner, found.real);
}

/* Given a private key's name, ssh-keygen reads the public one beside it, and asks the agent. */
static bool has_public_copy(const struct planner *planner, const char *path)
{
    const char *in_home = text_after(path, "~/");
    char name[PATH_MAX];
    if (!planner->policy->ssh_agent ||
        !text_print(name, sizeof(name), "%s%s", in_home ? in_home : path, text_ends_with(path, ".pub") ? "" : ".pub"))
        return false;
    AUTO_RESOLUTION home;
    char inside[PATH_MAX];
    resolve(planner->plan->home, &home);
    const struct entry *entry = path_join(inside, home.real, name) ? view_find(&planner->plan->view, inside) : NULL;
    return entry && entry->kind == ENTRY_FILE;
}

static const char *ssh_remedy(const struct planner *planner)
{
    return planner->policy->ssh_agent ? GIT_NO_PUBLIC_KEY_REMEDY : GIT_SSH_SIGNING_REMEDY;
}

bool git_signing_note(struct git_signing *signing, const struct planner *planner, const char *key, const char *value)
{
    bool on = false;
    signing->on |= text_ends_with(key, ".gpgsign") && parse_switch(value, &on, NULL) == 0 && on;
    signing->by_ssh |= text_equal(key, "gpg.format") && text_equal(value, "ssh");
    signing->by_x509 |= text_equal(key, "gpg.format") && text_equal(value, "x509");
    if (!text_equal(key, "user.signingkey"))
        return false;
    if (text_after(value, "key::") || text_after(value, "ssh-"))
        return !strings_value(&planner->plan->stated_env, "SSH_AUTH_SOCK");
    if (value[0] == '/' || text_after(value, "~/"))
        return !is_shown(planner, value);
    signing->has_gpg_key |= !strchr(value, '/');
    return false;
}

void git_signing_replace_key(struct planner *planner, const char *value, bool is_trusted, struct buffer *out)
{
    AUTO(buffer_free) struct buffer key = { 0 };
    const char *in_home = text_after(value, "~/");
    char path[PATH_MAX];
    /* Git 2.34 takes a key only without the prefix, and only one whose type starts so. */
    if (planner->policy->ssh_agent && is_trusted && path_join(path, planner->host_home, in_home ? in_home : value) &&
        ssh_public_key_read(planner, path, &key))
        buffer_add_format(out, "%s%s", text_after(key.data, "ssh-") ? "" : "key::", key.data);
    else
        buffer_add_text(out, has_public_copy(planner, value) ? value : ssh_remedy(planner));
}

void git_signing_note_unchanged(struct git_signing *signing, const struct planner *planner, const char *key,
                                const char *value)
{
    if (git_signing_note(signing, planner, key, value) && !has_public_copy(planner, value))
        signing->keeps_hidden_ssh_key = true;
}

void git_signing_add_remedies(const struct git_signing *signing, const struct planner *planner, struct buffer *config)
{
    char program[256];
    if (signing->keeps_hidden_ssh_key && text_print(program, sizeof(program), "ssh-keygen %s", ssh_remedy(planner)))
        gitconfig_add(config, "gpg.ssh.program", program);
    bool needs_keyring = signing->has_gpg_key || (signing->on && !signing->by_ssh);
    if (!needs_keyring || strings_value(&planner->plan->stated_env, "GNUPGHOME") || is_shown(planner, "~/.gnupg"))
        return;
    gitconfig_add(config, "gpg.program", "gpg " GIT_SIGNING_REMEDY);
    if (signing->by_x509)
        gitconfig_add(config, "gpg.x509.program", "gpgsm " GIT_SIGNING_REMEDY);
}
