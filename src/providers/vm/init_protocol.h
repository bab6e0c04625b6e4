/* A virtual machine has two ports and no network.
 *
 *   keeper   ══ channel ══ guest            the first process of the sandbox's namespaces
 *   provider ── service ── cordon-vm-init   the machine's first process, which stays outside them
 *
 * These are the messages of the service port, which is spoken as a files_link. Init answers only where it says so
 * below; when a request fails it sends FILES_FAILED and switches the machine off, as it does when the port closes.
 * Init and the guest arrive in an initramfs made at each launch, but a snapshot keeps them: the messages that follow
 * INIT_START are for good. */
#pragma once

#include "protocol/file_api.h"

enum { PORT_CHANNEL = 1, PORT_SERVICE = 2, MACHINE_SEED_BYTES = 32 };

#define INITRAMFS_INIT "cordon-vm-init"
#define INITRAMFS_GUEST "cordon-guest"
#define INITRAMFS_MODULE "module-%zu" /* from 0, in the order of loading */

enum init_request {
    INIT_BOOTED = RANGE_FILES + 0x80, /* from init */
    /* u32 uid, u32 gid, u64 memory_bytes, u64 milli_cpus, u64 pids, u64 wall_ms, a random seed. Comes first. */
    INIT_CONFIGURE,

    /* Each is a string path, a u32 mode and a string, and is about that path in the sandbox. Parents come first. */
    INIT_PRIVATE,        /* an empty folder in memory or, if the string gives it a name, on the scratch disk */
    INIT_FILE,           /* the string is its contents */
    INIT_LINK,           /* the string is its text; whatever the image has there stays */
    INIT_TREE,           /* a tree follows, which is kept on the scratch disk under the string's name */
    INIT_MAKE_READ_ONLY, /* makes what is there read-only */
    INIT_HIDE,           /* covers what is there, if anything */

    INIT_START,     /* starts the guest. Answer: FILES_DONE */
    INIT_USAGE,     /* answer: INIT_USAGE, as in providers/common/usage_report.h */
    INIT_SEND_BACK, /* a tree's name. Ends every process of the sandbox. Answer: the tree */
    INIT_FREEZE,    /* holds every process of the sandbox, the guest too. Answer: FILES_DONE */
    INIT_THAW,      /* u64 wall_ms and a random seed, which take effect before any of them goes on. The same answer */
};
