/* The public halves of the user's ssh keys, and the keys of the hosts that they know. Only what has the form of a
 * public key comes out, so a file of any other kind gives nothing away, whoever has named it. */
#pragma once

#include "plan/planner.h"

/* Reads one of ssh's files, unless it is denied or a link that a sandbox could have made leads to it. */
bool ssh_file_read(struct planner *planner, const char *path, size_t max_bytes, struct buffer *text);

/* Appends "TYPE KEY", for the path of a public key, a certificate or a private key. */
bool ssh_public_key_read(struct planner *planner, const char *path, struct buffer *key);
/* Appends a file of public keys, one to a line, without comments. False if it holds anything else. Changes `text`. */
bool ssh_public_keys_filter(char *text, struct buffer *keys);
/* Appends the entries of a known_hosts or allowed_signers file, without comments. Changes `text`. */
void ssh_key_list_filter(char *text, struct buffer *entries);
