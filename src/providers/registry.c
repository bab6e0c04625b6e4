#include "provider/provider.h"

extern const struct provider provider_host, provider_landlock, provider_native, provider_bubblewrap, provider_docker,
    provider_podman, provider_gvisor, provider_compose, provider_kubernetes, provider_qemu;

const struct provider *const providers[] = {
    &provider_host,
    &provider_landlock,
    &provider_native,
    &provider_bubblewrap,
    &provider_docker,
    &provider_podman,
    &provider_gvisor,
    &provider_compose,
    &provider_kubernetes,
    &provider_qemu,
    NULL,
};
