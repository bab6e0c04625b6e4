/* A virtual machine has two ports and no network.
 *
 *   keeper   ══ channel ══ guest            the first process of the sandbox's namespaces
 *   provider ── service ── cordon-vm-init   the machine's first process, which stays outside them
 *
 * These are the messages of the service port, which is spoken as a files_link. Init answers only where it says so
 * below; when an order fails it sends FILES_FAILED and switches the machine off, as it does when the port closes.
 * Init and the guest arrive in an initramfs made at each launch, so both ends come from one installation. */
#pragma once

#include "protocol/file_api.h"

enum { PORT_CHANNEL = 1, PORT_SERVICE = 2, MACHINE_SEED_BYTES = 32 };

#define INITRAMFS_INIT "cordon-vm-init"
#define INITRAMFS_GUEST "cordon-guest"
#define INITRAMFS_MODULE "module-%zu" /* from 0, in the order of loading */

enum order {
    MACHINE_BOOTED = RANGE_FILES + 0x80, /* from init */
    /* u32 uid, u32 gid, u64 memory_bytes, u64 milli_cpus, u64 pids, u64 wall_ms, a random seed. Comes first. */
    ORDER_CONFIGURE,

    /* Each is a string path, a u32 mode and a string, and is about that path in the sandbox. Parents come first. */
    ORDER_PRIVATE, /* an empty folder in memory or, if the string gives it a name, on the scratch disk */
    ORDER_FILE,    /* the string is its contents */
    ORDER_LINK,    /* the string is its text; whatever the image has there stays */
    ORDER_TREE,    /* a tree follows, which is kept on the scratch disk under the string's name */
    ORDER_SEAL,    /* makes what is there read-only */
    ORDER_HIDE,    /* covers what is there, if anything */

    ORDER_START,     /* starts the guest. Answer: FILES_DONE */
    ORDER_USAGE,     /* answer: ORDER_USAGE, with struct usage as four u64 */
    ORDER_SEND_BACK, /* a tree's name. Ends every process of the sandbox. Answer: the tree */
};
