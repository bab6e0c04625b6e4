/* Signing stays on although its keys are hidden. Unless an agent has them, it then fails, and says what to do.
 *
 * Git shows the name of a program or key that it cannot find, while older ones show nothing that a signer prints. So
 * the remedy stands in for that name, and reaches whoever runs git at the moment of the failure. */
#pragma once

#include "plan/planner.h"

#define GIT_SIGNING_REMEDY "(Cordon hides signing keys: use --no-gpg-sign, or --no-sign for a tag, and sign outside)"
#define GIT_SSH_SIGNING_REMEDY "(Cordon hides signing keys: give it --ssh-agent, or use --no-gpg-sign and sign outside)"
#define GIT_NO_PUBLIC_KEY_REMEDY                                                                                       \
    "(Cordon found no public key for user.signingKey: set it to the output of ssh-add -L, or use --no-gpg-sign)"

/* What the settings seen so far ask for. */
struct git_signing {
    bool on, by_ssh, by_x509, has_gpg_key;
    bool keeps_hidden_ssh_key; /* in a file that goes in as it is */
};

/* Returns whether the setting names an ssh key that cannot be used inside. */
bool git_signing_note(struct git_signing *signing, const struct planner *planner, const char *key, const char *value);
/* Appends what is to stand for such a key: with an agent its public half, and otherwise the remedy. */
void git_signing_replace_key(struct planner *planner, const char *value, bool is_trusted, struct buffer *out);
/* The same for a setting that cannot be replaced, since its file goes in as it is. */
void git_signing_note_unchanged(struct git_signing *signing, const struct planner *planner, const char *key,
                                const char *value);
/* Appends the settings that give the remedy, where signing cannot work. */
void git_signing_add_remedies(const struct git_signing *signing, const struct planner *planner, struct buffer *config);
