/* cordon-nvml ROOT: holds NVIDIA's library, which starts threads and cannot be unloaded, in a process of its own.
 * sandbox/metering/nvml.h has the protocol. */
#include "base/scope.h"
#include "base/text.h"
#include "os/helper.h"
#include "sandbox/metering/nvml.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

/* Each function returns 0 for success. */
struct library {
    int (*start)(void);
    int (*count_cards)(unsigned *count);
    int (*card_at)(unsigned index, void **card);
    int (*minor_of)(void *card, unsigned *minor_number);
    int (*energy_of)(void *card, unsigned long long *millijoules);
};

/* By its full path, since LD_LIBRARY_PATH may lead into the workspace. */
static void *load_library(const char *root)
{
    static const char *const folders[] = {
        "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib",
        "/usr/local/nvidia/lib64",   "/run/opengl-driver/lib",
    };
    char path[PATH_MAX];
    void *library = NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && !library; i++)
        if (text_print(path, sizeof(path), "%s%s/libnvidia-ml.so.1", root, folders[i]))
            library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return library;
}

static bool bind_function(void *library, const char *name, void *function_address)
{
    void *symbol = dlsym(library, name);
    memcpy(function_address, &symbol, sizeof(symbol));
    return symbol != NULL;
}

static bool start_library(const char *root, struct library *nvml)
{
    void *library = load_library(root);
    return library && bind_function(library, "nvmlInit_v2", &nvml->start) &&
           bind_function(library, "nvmlDeviceGetCount_v2", &nvml->count_cards) &&
           bind_function(library, "nvmlDeviceGetHandleByIndex_v2", &nvml->card_at) &&
           bind_function(library, "nvmlDeviceGetMinorNumber", &nvml->minor_of) &&
           bind_function(library, "nvmlDeviceGetTotalEnergyConsumption", &nvml->energy_of) && nvml->start() == 0;
}

static uint64_t read_uj(const struct library *nvml, unsigned minor_number)
{
    unsigned count = 0;
    unsigned long long millijoules = 0;
    if (nvml->count_cards(&count) != 0)
        return NVML_NO_COUNTER;
    for (unsigned i = 0; i < count; i++) {
        void *card = NULL;
        unsigned found = 0;
        if (nvml->card_at(i, &card) == 0 && nvml->minor_of(card, &found) == 0 && found == minor_number)
            return nvml->energy_of(card, &millijoules) == 0 ? millijoules * 1000 : NVML_NO_COUNTER;
    }
    return NVML_NO_COUNTER;
}

int nvml_main(int argc, char **argv)
{
    struct library nvml;
    unsigned minor_number;
    if (argc != 2 || !start_library(argv[1], &nvml))
        return 1;
    for (uint64_t answer = 0; write(HELPER_SOCKET_FD, &answer, sizeof(answer)) > 0 &&
                              read(HELPER_SOCKET_FD, &minor_number, sizeof(minor_number)) == sizeof(minor_number);)
        answer = read_uj(&nvml, minor_number);
    return 0;
}
