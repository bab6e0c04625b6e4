/* What a command takes from its caller besides stdio: further descriptors, the umask, the locale and the time zone. */
#pragma once

#include "client/command.h"

/* Keeps the descriptors of the "keep_fd" option in the command's policy. */
int inherit_policy_descriptors(cordon_command *command, cordon_error *error);
/* Those that arguments name, as the shell's <(...) does. Only for arguments from whoever started this process. */
int inherit_named_descriptors(cordon_command *command, cordon_error *error);

/* These complete `wire`, a shallow copy of the command's. Free its `presentation` afterwards. */
int inherit_add_descriptors(const cordon_command *command, struct command *wire, struct message *message,
                            cordon_error *error);
void inherit_settings(struct command *wire);
