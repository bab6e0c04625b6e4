/* Under a private root a sandbox has many accounts. The guest and its slots are the default one, and hold the
 * capabilities with which their children become any other. Without a private root, all this does nothing.
 *
 * The accounts keep programs from one another's files, as on any system. They are no wall: the default one has sudo. */
#pragma once

#include "base/error.h"
#include "os/accounts.h"

/* Whether the sandbox has a private root. */
bool accounts_are_many(void);

/* The account of that name or number, or the default one for NULL. -1 with errno set. */
int accounts_find(const char *name, struct account *account);

/* Lets a command of that account open its standard streams anew, as by /dev/stdout. */
void accounts_give_streams(const struct account *account, const int streams[3]);
/* Makes a command's socket the default account's, as the guest's are. Only one owner's sockets can share a port. */
void accounts_take_socket(int fd);
/* For a command, between vfork and exec. -1 with errno set. */
int accounts_enter_command(const struct account *account);
/* For a child of the guest's that has little left to do: it stays the account, and may change any file. -1 with errno.
 */
int accounts_with_rights_of_root(void);
/* For a file worker. With `any_path` it has root's rights, and what it makes is still the account's. */
int accounts_enter_file_worker(const struct account *account, bool any_path, cordon_error *error);
