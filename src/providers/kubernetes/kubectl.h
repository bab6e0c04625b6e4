/* The user's kubectl, with the user's kubeconfig, held to one context and namespace. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "policy/cluster_config.h"

#include <limits.h>
#include <sys/types.h>

enum { KUBECTL_TIMEOUT_MS = 30 * 1000 };

/* The context is pinned, since the user may switch to another while a sandbox lives. */
struct cluster {
    char kubectl[PATH_MAX];
    char context[513];
    char namespace[64];
};

/* Asks nothing of the cluster. CORDON_ERROR_UNAVAILABLE without kubectl, or a kubeconfig that names one. */
int cluster_find(struct cluster *cluster, const struct cluster_settings *settings, const char *workspace,
                 cordon_error *error);
json_t *cluster_json(const struct cluster *cluster);
bool cluster_from_json(struct cluster *cluster, const json_t *object);

/* A kubectl that runs. Zeroed has none. */
struct kubectl {
    pid_t pid;
    int in, out, stderr_file; /* its stdio, which the caller may take; `in` is a socket, so that it raises no SIGPIPE */
};

#define ARGUMENTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

int kubectl_start(struct kubectl *kubectl, const struct cluster *cluster, const char *const *arguments,
                  cordon_error *error);
/* Kills it if it still runs. `failure` may be NULL, and else gets what it last said on stderr. */
void kubectl_stop(struct kubectl *kubectl, cordon_error *failure);

/* Runs it to its end, and appends its stdout. A failure is CORDON_ERROR_REFUSED if the cluster answered, and else
 * CORDON_ERROR_UNAVAILABLE. `input` may be NULL. */
int kubectl_run(const struct cluster *cluster, const char *const *arguments, const char *input, struct buffer *output,
                cordon_error *error);
/* The same for arguments that ask for JSON. No output at all is JSON's null. */
json_t *kubectl_json(const struct cluster *cluster, const char *const *arguments, const json_t *input,
                     cordon_error *error);
/* Succeeds only when the cluster confirms that there is no such pod any more. */
int kubectl_delete_pod(const struct cluster *cluster, const char *name, cordon_error *error);
