/* A sandbox in a Kubernetes pod. The keeper stays on this machine.
 *
 *   keeper ══ channel ══╗                                     ╔══ guest       container "sandbox": the user's image
 *          ── service ── cordon-kube ══ kubectl exec ══ relay ╝               container "relay": Cordon's image
 *          ── transfer ──╯           ╰═ kubectl exec ══ loader                init container "load": Cordon's image
 *
 * A restricted pod cannot mount, so the loader puts the guest and every file of the plan's view in one volume, and the
 * kubelet mounts parts of that over the image. The relay holds the guest's stream while no kubectl does, ends the pod
 * at its deadline, and sends the workspace back. It has a container of its own, which the sandbox can neither see nor
 * starve. Loader and relay are both cordon-pod.
 *
 * This header is what cordon-pod and the host agree on. An image may be older than the host's programs. */
#pragma once

#include "protocol/file_api.h"

enum { POD_VERSION = 1, POD_MAX_START_MS = 60 * 60 * 1000 };

#define POD_PROGRAM "/cordon-pod"
#define POD_GUEST "/cordon-guest"
#define POD_VOLUME "/volume"
#define POD_RUN "/run"
#define POD_PROGRAMS "programs" /* in the volume */

#define CONTAINER_LOAD "load"
#define CONTAINER_RELAY "relay"
#define CONTAINER_SANDBOX "sandbox"

/* The parts of the relay's resumable stream. The loader's has only the first. */
enum { SUBSTREAM_SERVICE, SUBSTREAM_CHANNEL };

/* The first argument of cordon-pod. A released image knows these words, so they cannot change. */
#define POD_COMMAND_LOAD "load"      /* TIMEOUT: is the loader */
#define POD_COMMAND_RELAY "relay"    /* TIMEOUT: is the relay */
#define POD_COMMAND_ENTER "enter"    /* GUEST: connects to the relay, and becomes the guest */
#define POD_COMMAND_JOIN "join"      /* under `kubectl exec`: gives its stdio to the loader or the relay */
#define POD_COMMAND_LISTEN "witness" /* DURATION: only accepts connections, for the check of a network policy */
#define POD_COMMAND_CONNECT "knock"  /* ADDRESS: tries to connect to a pod that listens */

/* What POD_COMMAND_CONNECT prints. */
#define CONNECT_CHECK_REACHED "reached"
#define CONNECT_CHECK_BLOCKED "blocked"

/* The service substream is spoken as a files_link. It closes after a request has failed, with FILES_FAILED. */
enum pod_request {
    /* For the loader. Each is a string path in the volume, a u32 mode and a string. Parents are made. */
    POD_FOLDER = RANGE_FILES + 0xa0,
    POD_FILE,  /* the string is its contents */
    POD_LINK,  /* the string is its text */
    POD_TREE,  /* a tree follows */
    POD_PLACE, /* a file or folder, by the mode's type, to mount on; unless something is there */
    POD_MODE,
    POD_LOADED, /* answer: FILES_DONE. The pod goes on once the substream closes. */

    /* For the relay. Each is answered with its own type, but for the last. */
    POD_REPORT,    /* answer: u64 memory_bytes, milli_cpus and pids; u8 Landlock ABI; strings, the image's variables */
    POD_USAGE,     /* answer: see providers/common/usage_report.h */
    POD_DEADLINE,  /* u64 ms from now; 0 to last only while somebody is attached */
    POD_SEND_BACK, /* a string path in the volume. Ends the guest. Answer: the tree */
};

/* In POD_REPORT a limit is 0 if there is none, and this if the container's cgroup cannot be read. */
#define POD_LIMIT_UNKNOWN UINT64_MAX
