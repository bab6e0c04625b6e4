#include "keeper/nvml.h"

#include "base/places.h"
#include "base/program.h"
#include "base/scope.h"
#include "base/wait.h"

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
    char path[PATH_MAX];
    int ends[2];
    uint64_t greeting;
    AUTO_FREE struct nvml *nvml = calloc(1, sizeof(*nvml));
    if (!nvml || place_program("cordon-nvml", path, NULL) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    const struct program program = { (const char *const[]){ path, root, NULL }, (const char *const[]){ NULL }, &ends[1],
                                     1, true };
    nvml->socket = ends[0];
    int status = program_start(&program, &nvml->pid, NULL);
    close(ends[1]);
    if (status < 0 || !receive(nvml, &greeting))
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
