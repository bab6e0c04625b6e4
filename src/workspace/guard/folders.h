/* Remembers for one epoch which folders are git folders and work trees, so that an ordinary path costs no system call.
 */
#pragma once

#include "workspace/guard/git_names.h"

/* The folder's enum folder_fact. */
unsigned folders_facts(struct guard *guard, const char *folder);
/* Of the folder that `path` lies in, having learnt every repository around it. It lasts until the next call. */
const struct surroundings *folders_around(struct guard *guard, const char *path);
/* For a folder that has just been made. */
void folders_note_empty(struct guard *guard, const char *folder);

void folders_forget(struct guard *guard);
/* Forgets them if that is due, since the host may have changed them. The dearer they were to learn, the later. */
void folders_expire(struct guard *guard, uint64_t now_us);
void folders_free(struct guard *guard);
