#include "sandbox/metering/nvml.h"

#include "base/scope.h"
#include "os/helper.h"
#include "os/program.h"
#include "os/wait.h"

#include <signal.h>
#include <sys/socket.h>

enum { ANSWER_WITHIN_MS = 10 * 1000 };

struct nvml {
    pid_t pid;
    int socket;
};

/* A late answer would be taken for the next question's, so there are no more after one is missed. */
static bool receive(struct nvml *nvml, uint64_t *answer)
{
    if (wait_ready(nvml->socket, POLLIN, ANSWER_WITHIN_MS) &&
        read(nvml->socket, answer, sizeof(*answer)) == sizeof(*answer))
        return *answer != NVML_NO_COUNTER;
    close_fd(&nvml->socket);
    return false;
}

struct nvml *nvml_open(const char *root)
{
    uint64_t greeting;
    AUTO_FREE struct nvml *nvml = calloc(1, sizeof(*nvml));
    const struct helper helper = { "cordon-nvml", (const char *const[]){ root, NULL }, .clears_environment = true };
    if (!nvml || (nvml->socket = helper_connect(&helper, SOCK_SEQPACKET, &nvml->pid, NULL)) < 0)
        return NULL;
    if (!receive(nvml, &greeting))
        nvml_close(take_pointer(&nvml));
    return take_pointer(&nvml);
}

bool nvml_read_uj(struct nvml *nvml, unsigned minor_number, uint64_t *energy_uj)
{
    return send(nvml->socket, &minor_number, sizeof(minor_number), MSG_NOSIGNAL) > 0 && receive(nvml, energy_uj);
}

void nvml_close(struct nvml *nvml)
{
    if (!nvml)
        return;
    if (nvml->pid > 0) {
        kill(nvml->pid, SIGKILL);
        program_wait(nvml->pid);
    }
    close_fd(&nvml->socket);
    free(nvml);
}
