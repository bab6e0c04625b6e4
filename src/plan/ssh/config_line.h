/* One line of ssh_config(5), and whether it may be copied into a sandbox. */
#pragma once

#include "base/buffer.h"

enum ssh_keyword_kind {
    SSH_KEYWORD_WITHHELD, /* any that is not listed, and a line that is empty or malformed */
    SSH_KEYWORD_PLAIN,
    SSH_KEYWORD_BLOCK,          /* Host or Match */
    SSH_KEYWORD_WITHHELD_BLOCK, /* one whose condition cannot be copied, and so neither can its settings */
    SSH_KEYWORD_INCLUDE,
    SSH_KEYWORD_KEY,
    SSH_KEYWORD_KNOWN_HOSTS,
    SSH_KEYWORD_GLOBAL_HOSTS,
    SSH_KEYWORD_REVOKED_KEYS,
    SSH_KEYWORD_HOSTS_COMMAND,
};

/* Fills `words` with the keyword in lower case and then the arguments, without quotes or a comment. A
 * ProxyCommand comes out as a line that runs no program of the user's. */
enum ssh_keyword_kind ssh_config_line_parse(const char *line, struct strings *words);
/* Appends a line that parses to the same words. */
void ssh_config_line_add(struct buffer *config, const struct strings *words);
