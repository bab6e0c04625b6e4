/* Carries out an undo. Nothing is taken away until all that can run out of room has been done:
 *
 *   build      what comes back is made beside its place, under a name of the undo's own
 *   rewrite    files that must stay the same file get their old contents and attributes
 *   swap       renames put everything in place; git's objects first, and its references last
 *   remove     what the step made goes; git's objects last
 *   close      folders get their modes, which may have been opened for all this */
#pragma once

#include "workspace/undo/writer.h"

/* Undoes the selected entries of the writer's model. `held_roots` has the trees of any held files in it. On a failure
 * it stops where it is, and the log tells how far it came. */
int restore_all(struct writer *writer, const struct change_root *held_roots, cordon_error *error);
