/* What the files behind a change hold: whether the two sides differ, and which of git's files they are. */
#pragma once

#include "workspace/stage/handle.h"

/* Whether the stage has what the host has now, as described by `host`. What cannot be read differs. */
bool contents_match_host(const struct stage *stage, const struct change *change, const struct file_state *host);
/* Whether a file or folder that both sides have differs in its extended attributes. */
bool contents_xattrs_differ(const struct stage *stage, const struct change *change);
/* Whether the stage's side is as a power cut leaves a file: gone, empty, or with zeros at either end. */
bool contents_look_lost(const struct stage *stage, const struct change *change);

/* Of two regular files. What cannot be read differs. */
bool contents_are_equal(int a, int b);

bool contents_is_git_index(const struct change *change);
/* A loose object or a pack, whose name stands for its contents. */
bool contents_is_git_object(const struct change *change);
