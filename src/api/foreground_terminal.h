/* Joins the user's terminal to the command's, for foreground.c alone.
 *
 * The command never holds the real one, which it could read from the background or leave input in. While Cordon has
 * "taken" the real terminal it is raw, so that keys, Ctrl-C and Ctrl-Z included, mean whatever the command's terminal
 * makes of them. It is taken from the start for a foreground command with both stdin and stdout on it. Otherwise, as in
 * a pipeline with a pager, it is left alone until the command stops for want of it. */
#pragma once

#include "client/exec.h"
#include "os/pump.h"

#include <termios.h>

struct foreground_terminal {
    int input, output; /* -1 if no stream is a terminal */
    struct termios modes;
    bool wanted; /* by the command, whenever Cordon is in the foreground */
    bool taken;
    bool typed_interrupt, typed_suspend;
    struct loop *loop;
    int socket;
    struct pump keys, screen;
};

/* Gives the command the streams of this process, and a terminal for those that are one. */
int foreground_terminal_prepare(struct foreground_terminal *terminal, cordon_command *command, cordon_error *error);
void foreground_terminal_connect(struct foreground_terminal *terminal, struct loop *loop, cordon_exec *exec);

/* Takes the terminal if it is wanted and Cordon is in the foreground. Returns whether it is taken. */
bool foreground_terminal_take(struct foreground_terminal *terminal);
/* Whether a line could be written to it: not from the background, nor while a pager or an editor has it. */
bool foreground_terminal_is_free(const struct foreground_terminal *terminal);
/* Puts the modes back. */
void foreground_terminal_release(struct foreground_terminal *terminal);
void foreground_terminal_pass_size(const struct foreground_terminal *terminal, cordon_exec *exec);
