/* What Cordon says to Cordon on another host. A host may run an older release, so the numbers never change.
 *
 *   caller: the program's path, on one line, for the shell to read; then one request
 *   host:   whatever the account's start-up files print, then the greeting on a line of its own; then the reply */
#pragma once

#include "protocol/guest.h"

#define REMOTE_FLAG "--over-ssh"
#define REMOTE_GREETING "cordon-over-ssh "
#define REMOTE_VERSION "1"

enum remote_message_type {
    /* The requests. */
    REMOTE_VERB = RANGE_REMOTE + 1, /* strings: the arguments. Stdio and the exit status are then the verb's. */
    /* u64 timeout in ms, string work_dir, string id. A tunnel follows: to that sandbox's keeper, or with an empty id to
     * the worker. */
    REMOTE_LINK,
    REMOTE_PING, /* between the two relays */

    /* To the worker, which answers each with any number of REMOTE_NOTICE and then FILES_DONE or FILES_FAILED. What
     * FILES_DONE holds follows the arrow. */
    REMOTE_BEGIN = RANGE_REMOTE + 0x20, /* string id; not answered */
    REMOTE_TREE,   /* string label, string path in the sandbox, u8 writable; then a tree; not answered */
    REMOTE_CREATE, /* struct launch_request */
    REMOTE_RUN,    /* struct launch_request -> JSON text. One command follows, as on a connection to a keeper. */
    /* string id, u64 sequence, string actor who wants it destroyed, or "" -> JSON text: "record" or null, the "events"
     * after that sequence number, and "pending" while it is still being made */
    REMOTE_REPORT,
    REMOTE_FETCH,   /* string id, string label, string last name; answered by a tree. The label "" is the outputs. */
    REMOTE_RELEASE, /* string id: its copies and outputs have been fetched, or are not wanted */
    REMOTE_NOTICE,  /* from the worker: a string to show to the user */

    /* A run's copies are kept until they are released, so that a lost link costs no changes. Neither is answered. */
    REMOTE_DISCONNECT, /* from the caller's relay: the caller has left, with the link intact. The copies may go. */
    REMOTE_KEEP,       /* from the caller: not so, since it has a record under which to fetch them later */

    /* To the worker again. */
    REMOTE_SNAPSHOTS_TREE,  /* as REMOTE_TREE, but with the string id of a snapshot in the tree's place */
    REMOTE_REMOVE_SNAPSHOT, /* string id; one that is not there has been removed */
    REMOTE_VERIFY_SNAPSHOT, /* string id */
};
