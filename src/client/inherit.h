/* What a command takes from its caller besides stdio: further descriptors, the umask, the locale and the time zone. */
#pragma once

#include "client/exec.h"

/* Keeps the descriptor whose number is `text`, if it is open and of a kind that can be passed. */
int inherit_descriptor(cordon_command *command, const char *text, cordon_error *error);
/* Those of the "keep_fd" option in the command's policy. */
int inherit_policy_descriptors(cordon_command *command, cordon_error *error);
/* Those that arguments name, as the shell's <(...) does. Only for arguments from whoever started this process. */
int inherit_named_descriptors(cordon_command *command, cordon_error *error);

/* These complete `wire`, a shallow copy of the command's. Free its `presentation` afterwards. */
int inherit_add_descriptors(const cordon_command *command, struct command *wire, struct message *message,
                            cordon_error *error);
void inherit_settings(struct command *wire);

/* The same for every way to a terminal, /dev/tty included; 0 for anything else. */
dev_t terminal_device(int fd);
