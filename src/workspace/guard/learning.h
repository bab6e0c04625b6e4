/* Adds to what the guard keeps for its life. Whatever cannot be kept leaves it overwhelmed. */
#pragma once

#include "workspace/guard/lookahead.h"

/* Marks a path if it is in a root, and the folders above it. Returns whether that is news. */
bool learning_mark(struct guard *guard, enum mark_kind kind, const char *path, const char *text);
/* For the way to a git folder or a work tree, which a command may have chosen. */
void learning_mark_way(struct guard *guard, const struct way *way);
/* For the way to something that is obeyed, as is then whatever takes the place of a link on it. */
void learning_mark_way_and_links(struct guard *guard, const struct way *way);
/* Adds a folder to one of the guard's lists, unless a change is only pending. */
void learning_list_folder(struct guard *guard, struct strings *list, const char *folder);
/* Notes a guarded file, if it has other names. */
void learning_note_links(struct guard *guard, const char *path);
