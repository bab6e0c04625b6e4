#include "plan/git/signing.h"

#include "base/words.h"
#include "plan/git/config_file.h"

#include <string.h>

static bool is_shown(const struct planner *planner, const char *path)
{
    const char *in_home = text_after(path, "~/");
    AUTO_RESOLUTION found;
    return resolve_in(planner->host_home, in_home ? in_home : path, &found) && planner_shows(planner, found.real);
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

void git_signing_note_unchanged(struct git_signing *signing, const struct planner *planner, const char *key,
                                const char *value)
{
    if (git_signing_note(signing, planner, key, value))
        signing->keeps_hidden_ssh_key = true;
}

void git_signing_add_remedies(const struct git_signing *signing, const struct planner *planner, struct buffer *config)
{
    if (signing->keeps_hidden_ssh_key)
        gitconfig_add(config, "gpg.ssh.program", "ssh-keygen " GIT_SIGNING_REMEDY);
    bool needs_keyring = signing->has_gpg_key || (signing->on && !signing->by_ssh);
    if (!needs_keyring || strings_value(&planner->plan->stated_env, "GNUPGHOME") || is_shown(planner, "~/.gnupg"))
        return;
    gitconfig_add(config, "gpg.program", "gpg " GIT_SIGNING_REMEDY);
    if (signing->by_x509)
        gitconfig_add(config, "gpg.x509.program", "gpgsm " GIT_SIGNING_REMEDY);
}
