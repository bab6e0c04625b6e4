/* Whom a file worker acts as, and the names of files' owners. */
#pragma once

#include "protocol/file_api.h"

/* `connect` is the body of the keeper's FILES_CONNECT. */
int file_account_enter(struct cursor connect, const struct files_request *request, cordon_error *error);
/* The names last until the next call. */
void file_account_name_owners(struct file_info *info);
