/* The providers of the tier vm. See providers/vm/init_protocol.h for the processes, and providers/vm/monitor.h for what
 * sets one apart. */
#include "providers/provider.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/virtualization.h"
#include "os/wait.h"
#include "providers/common/image_system.h"
#include "providers/common/usage_report.h"
#include "providers/vm/init_files.h"
#include "providers/vm/init_protocol.h"
#include "providers/vm/machine.h"
#include "providers/vm/qemu.h"

#include <string.h>
#include <sys/random.h>

enum {
    BOOT_TIMEOUT_MS = 120 * 1000,
    ACCELERATED_BOOT_TIMEOUT_MS = 20 * 1000, /* after which emulation is tried */
    USAGE_TIMEOUT_MS = 5000,
    KERNEL_MEMORY_MIB = 160, /* beyond the sandbox's own, and a thirty-second of that for page tables */
};

/* The timer's check and the self-tests take long, and fail on a busy host. */
#define KERNEL_OPTIONS                                                                                                 \
    "rdinit=/" INITRAMFS_INIT " console=ttyS0 loglevel=1 panic=-1 no_timer_check cryptomgr.notests tsc=reliable"

struct vm {
    struct machine machine;
    bool started;     /* and not yet stopped */
    bool usage_asked; /* and not yet answered */
    struct usage usage;
};

static int probe(const struct monitor *monitor, const struct plan *plan, struct offer *offer, cordon_error *error)
{
    AUTO(image_close) struct image image = NO_IMAGE;
    int status = machine_check_programs(monitor, plan->workspace, error);
    if (status < 0 || (status = image_open(&image, plan->policy->image, error)) < 0 ||
        (status = transfer_check_copies(plan, "a virtual machine", error)) < 0)
        return status;
    offer->capabilities = CAN_ANYWHERE | CAN(READ_ONLY_ROOT) | CAN(CONFINED_WORKSPACE) | CAN(PRIVATE_TEMP) |
                          CAN(HIDDEN_CREDENTIALS) | CAN(PROTECTED_PATHS) | CAN(PROTECTED_METADATA) |
                          CAN(PRIVATE_MOUNTS) | CAN(ROOT_ONLY_FILES) | CAN(STAGED_WORKSPACE) | CAN(IMAGE_ROOT) |
                          CAN(NETWORK_DENIAL) | CAN(NETWORK_ALLOW_LIST) | CAN(PRIVATE_LOOPBACK) |
                          CAN(HOST_SOCKET_FILES) | CAN(HOST_ABSTRACT_SOCKETS) | CAN(PID_ISOLATION) | CAN(HOST_SIGNALS) |
                          CAN(SHIELDED_GUEST) | CAN(OUT_OF_MEMORY_RECOVERY) | CAN(WHOLE_TREE_KILL) |
                          CAN(COMMAND_ALLOW_LIST) | CAN_BY_FILTER | CAN(LIMIT_MEMORY) | CAN(LIMIT_CPUS) |
                          CAN(LIMIT_PIDS) | CAN(LIMIT_CPU_TIME) | CAN(LIMIT_DISK);
    offer_copies(offer);
    offer_withdraw(offer, CAN(DEVICE_GRANTS) | CAN(HOST_NETWORK),
                   "a virtual machine has none of the host's devices or network");
    offer_withdraw(offer, CAN(NETWORK_ADDRESS_RULES), "a virtual machine reaches hosts by name only");
    offer_withdraw(offer, CAN(LIMIT_ENERGY), "a virtual machine's energy is not measured");
    return 0;
}

static struct machine_config config_for(const struct limits *limits, const struct image *image)
{
    uint64_t memory_mib = (limits->memory_bytes >> 20) + 1;
    uint64_t cpus = (limits->milli_cpus + 999) / 1000;
    long present = sysconf(_SC_NPROCESSORS_ONLN);
    return (struct machine_config){ .memory_mib = memory_mib + memory_mib / 32 + KERNEL_MEMORY_MIB,
                                    .cpus =
                                        (unsigned)(present > 0 && cpus > (uint64_t)present ? (uint64_t)present : cpus),
                                    .root_is_qcow2 = image->root_is_qcow2,
                                    .kernel_options = KERNEL_OPTIONS };
}

static int boot(const struct monitor *monitor, struct instance *instance, const struct image *image,
                cordon_error *error)
{
    struct vm *vm = instance->state;
    uint64_t stated_ms = image_number(image, "boot_timeout_ms");
    struct machine_request request = { monitor,
                                       image,
                                       instance->plan->workspace,
                                       config_for(&instance->applied.limits, image),
                                       stated_ms ? stated_ms : ACCELERATED_BOOT_TIMEOUT_MS,
                                       instance->plan->policy->limits.disk_bytes,
                                       -1 };
    request.config.accelerated = virtualization_available();
    int status = request.config.accelerated ? machine_boot(&vm->machine, &request, error) : -CORDON_ERROR_UNAVAILABLE;
    if (status == -CORDON_ERROR_UNAVAILABLE) {
        machine_stop(&vm->machine);
        request.config.accelerated = false;
        request.boot_timeout_ms = stated_ms ? stated_ms : BOOT_TIMEOUT_MS;
        status = machine_boot(&vm->machine, &request, error);
    }
    const char *kernel = json_member_text(image->description, "kernel");
    text_print(instance->applied.detail, sizeof(instance->applied.detail), "%s with %s, Linux %s", monitor->title,
               request.config.accelerated ? "KVM" : "emulation", kernel ? kernel : "of an unknown release");
    return status;
}

static int configure_and_start(struct instance *instance, struct files_link *service, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    char seed[MACHINE_SEED_BYTES];
    if (getentropy(seed, sizeof(seed)) < 0)
        return fail_errno(error, "get a seed for the virtual machine");
    buffer_put_u32(&body, instance->plan->uid);
    buffer_put_u32(&body, instance->plan->gid);
    buffer_put_u64(&body, instance->applied.limits.memory_bytes);
    buffer_put_u64(&body, instance->applied.limits.milli_cpus);
    buffer_put_u64(&body, instance->applied.limits.pids);
    buffer_put_u64(&body, (uint64_t)clock_wall_ms());
    buffer_add(&body, seed, sizeof(seed));
    int status = files_send_body(service, INIT_CONFIGURE, &body, error);
    if (status < 0 || (status = init_files_send(service, instance, error)) < 0 ||
        (status = files_send(service, INIT_START, NULL, 0, error)) < 0)
        return status;
    return files_expect(service, FILES_DONE, error);
}

/* The numbers of another kernel's namespaces prove nothing, so they are not among the walls. The mounts say what may
 * be used, and Landlock, which an image's kernel may lack, is needed only for a list of commands. */
static void set_walls(struct instance *instance)
{
    struct setup *setup = &instance->guest.setup;
    setup->filter = FILTER_NAMESPACED;
    setup->change_user = true;
    setup->uid = instance->plan->uid;
    setup->gid = instance->plan->gid;
    setup->landlock = instance->plan->required & CAN(COMMAND_ALLOW_LIST);
    setup_add_rule(setup, "/", PATH_LIST | PATH_READ | PATH_WRITE | PATH_DEVICE);
    instance->guest.walls = WALL_READ_ONLY_ROOT | WALL_NO_CAPABILITIES | WALL_NO_NEW_PRIVILEGES | WALL_SECCOMP |
                            WALL_LOOPBACK_ONLY | (setup->landlock ? WALL_LANDLOCK : 0);
}

static void diagnose(struct instance *instance, cordon_error *error)
{
    struct vm *vm = instance->state;
    int service = vm->machine.service.socket;
    /* A process's sockets close one after another. */
    if (service >= 0 && wait_ready(service, POLLHUP, 100))
        machine_explain(&vm->machine, "the virtual machine has stopped", error);
}

static int start(const struct monitor *monitor, struct instance *instance, cordon_error *error)
{
    AUTO(image_close) struct image image = NO_IMAGE;
    struct vm *vm = instance->state = malloc(sizeof(*vm));
    if (!vm)
        return fail_memory(error);
    *vm = (struct vm){ .machine = NO_MACHINE, .usage = USAGE_UNKNOWN };
    instance->applied.limits = image_system_limits(instance->plan);
    int status = image_open(&image, instance->plan->policy->image, error);
    if (status < 0 || (status = boot(monitor, instance, &image, error)) < 0)
        return status;
    if ((status = configure_and_start(instance, &vm->machine.service, error)) < 0) {
        if (status == -CORDON_ERROR_GONE)
            diagnose(instance, error);
        return status;
    }
    vm->started = true;
    vm->usage.cpu_us = 0;
    instance->guest.channel = take_fd(&vm->machine.channel);
    instance->guest.tunnelled = instance->guest.own_root = true;
    image_system_adopt_env(json_object_get(image.description, "env"), &instance->guest.env);
    set_walls(instance);
    return 0;
}

static int receive_usage(struct vm *vm, cordon_error *error)
{
    int status = files_expect(&vm->machine.service, INIT_USAGE, error);
    vm->usage_asked = false;
    if (status >= 0)
        usage_report_merge(&vm->usage, usage_report_get(&vm->machine.service.message.body));
    return status;
}

/* This holds up the keeper's loop, so a machine that is slow to answer is not waited for again until it has. */
static void usage(struct instance *instance, struct usage *out)
{
    struct vm *vm = instance->state;
    struct files_link *service = &vm->machine.service;
    cordon_error ignored;
    service->timeout_ms = USAGE_TIMEOUT_MS;
    if (vm->usage_asked && wait_ready(service->socket, POLLIN, 0))
        receive_usage(vm, &ignored);
    if (vm->started && !vm->usage_asked && files_send(service, INIT_USAGE, NULL, 0, &ignored) == 0) {
        vm->usage_asked = true;
        if (wait_ready(service->socket, POLLIN, USAGE_TIMEOUT_MS))
            receive_usage(vm, &ignored);
    }
    service->timeout_ms = FILES_TIMEOUT_MS;
    *out = vm->usage;
}

static int copy_back(struct instance *instance, cordon_error *error)
{
    struct vm *vm = instance->state;
    int status = vm->usage_asked ? receive_usage(vm, error) : 0;
    if (status >= 0)
        status = init_files_copy_back(&vm->machine.service, instance, error);
    if (status == -CORDON_ERROR_GONE)
        machine_explain(&vm->machine, "the virtual machine has stopped", error);
    machine_stop(&vm->machine);
    vm->started = false;
    return status;
}

static void destroy(struct instance *instance)
{
    AUTO_FREE struct vm *vm = take_pointer(&instance->state);
    if (vm)
        machine_stop(&vm->machine);
}

static int probe_qemu(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    return probe(&qemu_monitor, plan, offer, error);
}

static int start_qemu(struct instance *instance, cordon_error *error)
{
    return start(&qemu_monitor, instance, error);
}

static const struct transfer_ops transfer_ops = { .copy_back = copy_back };

const struct provider provider_qemu = {
    .name = "qemu",
    .tier = TIER_VM,
    .probe = probe_qemu,
    .start = start_qemu,
    .diagnose = diagnose,
    .usage = usage,
    .destroy = destroy,
    .transfer = &transfer_ops,
};
