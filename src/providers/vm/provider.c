/* The providers of the tier vm. See providers/vm/init_protocol.h for the processes, and providers/vm/monitor.h for what
 * sets one apart. */
#include "providers/provider.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/socket.h"
#include "os/virtualization.h"
#include "os/wait.h"
#include "providers/common/image_system.h"
#include "providers/vm/init_files.h"
#include "providers/vm/init_protocol.h"
#include "providers/vm/init_requests.h"
#include "providers/vm/machine.h"
#include "providers/vm/qemu.h"
#include "providers/vm/saved_machine.h"
#include "store/snapshot/snapshot.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <string.h>

enum {
    BOOT_TIMEOUT_MS = 120 * 1000,
    ACCELERATED_BOOT_TIMEOUT_MS = 20 * 1000, /* after which emulation is tried */
    DRAIN_ATTEMPTS = 2000,
    DRAIN_PAUSE_US = 1000,
    KERNEL_MEMORY_MIB = 160, /* beyond the sandbox's own, and a thirty-second of that for page tables */
};

/* The timer's check and the self-tests take long, and fail on a busy host. */
#define KERNEL_OPTIONS                                                                                                 \
    "rdinit=/" INITRAMFS_INIT " console=ttyS0 loglevel=1 panic=-1 no_timer_check cryptomgr.notests tsc=reliable"

struct vm {
    struct machine machine;
    struct init_link init;
    bool is_running;
    /* The rest is for a long-lived sandbox. */
    int folder;  /* see MACHINE_FOLDER */
    int channel; /* a copy of the keeper's end */
    json_t *image_identity;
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
                          CAN(LIMIT_PIDS) | CAN(LIMIT_CPU_TIME) | CAN(LIMIT_DISK) | CAN(SNAPSHOTS);
    offer_copies(offer);
    offer_withdraw(offer, CAN(DEVICE_GRANTS) | CAN(HOST_NETWORK),
                   "a virtual machine has none of the host's devices or network");
    offer_withdraw(offer, CAN(NETWORK_ADDRESS_RULES), "a virtual machine reaches hosts by name only");
    offer_withdraw(offer, CAN(LIMIT_ENERGY), "a virtual machine's energy is not measured");
    return 0;
}

static struct machine_config config_for(const struct instance *instance, const struct image *image)
{
    const struct limits *limits = &instance->applied.limits;
    uint64_t memory_mib = (limits->memory_bytes >> 20) + 1;
    uint64_t cpus = (limits->milli_cpus + 999) / 1000;
    long present = sysconf(_SC_NPROCESSORS_ONLN);
    return (struct machine_config){ .memory_mib = memory_mib + memory_mib / 32 + KERNEL_MEMORY_MIB,
                                    .cpus =
                                        (unsigned)(present > 0 && cpus > (uint64_t)present ? (uint64_t)present : cpus),
                                    .root_is_qcow2 = image->root_is_qcow2,
                                    .kernel_options = KERNEL_OPTIONS,
                                    .is_long_lived = ((const struct vm *)instance->state)->folder >= 0 };
}

static void describe(struct instance *instance, const struct image *image)
{
    const struct machine *machine = &((const struct vm *)instance->state)->machine;
    const char *kernel = json_member_text(image->description, "kernel");
    text_print(instance->applied.detail, sizeof(instance->applied.detail), "%s with %s, Linux %s",
               machine->monitor->title, machine->config.accelerated ? "KVM" : "emulation",
               kernel ? kernel : "of an unknown release");
}

static int boot(const struct monitor *monitor, struct instance *instance, const struct image *image,
                cordon_error *error)
{
    struct vm *vm = instance->state;
    uint64_t stated_ms = image_number(image, "boot_timeout_ms");
    struct machine_request request = { monitor,
                                       image,
                                       instance->plan->workspace,
                                       config_for(instance, image),
                                       stated_ms ? stated_ms : ACCELERATED_BOOT_TIMEOUT_MS,
                                       instance->plan->policy->limits.disk_bytes,
                                       vm->folder };
    request.config.accelerated = virtualization_available();
    int status = request.config.accelerated ? machine_boot(&vm->machine, &request, error) : -CORDON_ERROR_UNAVAILABLE;
    if (status == -CORDON_ERROR_UNAVAILABLE) {
        machine_stop(&vm->machine);
        request.config.accelerated = false;
        request.boot_timeout_ms = stated_ms ? stated_ms : BOOT_TIMEOUT_MS;
        status = machine_boot(&vm->machine, &request, error);
    }
    return status;
}

static int configure_and_start(struct instance *instance, struct init_link *init, cordon_error *error)
{
    struct files_link *service = init->service;
    int status = init_requests_configure(init, instance->plan, &instance->applied.limits, error);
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

/* In the sandbox's own, which goes when it does, however it ends. A trial of the provider has neither. */
static int make_folder(struct vm *vm, const struct plan *plan, cordon_error *error)
{
    char path[sizeof(SANDBOXES_FOLDER) + sizeof(plan->id) + sizeof("/machine")];
    if (plan->one_shot || !plan->id[0])
        return 0;
    AUTO_CLOSE int state = state_folder_open(error);
    if (state < 0)
        return state;
    text_print(path, sizeof(path), SANDBOXES_FOLDER "/%s/machine", plan->id);
    if ((mkdirat(state, path, 0700) < 0 && errno != EEXIST) ||
        (vm->folder = openat(state, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return state_folder_fail(error, "make the virtual machine's folder");
    return 0;
}

static int resume_machine(struct instance *instance, cordon_error *error)
{
    struct vm *vm = instance->state;
    int status = vm->machine.monitor->commands->go_on(&vm->machine.control, error);
    vm->is_running = status == 0;
    return status < 0 ? status : init_requests_thaw(&vm->init, error);
}

static int start_afresh(const struct monitor *monitor, struct instance *instance, const struct image *image,
                        cordon_error *error)
{
    struct vm *vm = instance->state;
    int status = boot(monitor, instance, image, error);
    if (status == 0 && (status = configure_and_start(instance, &vm->init, error)) == -CORDON_ERROR_GONE)
        diagnose(instance, error);
    return status;
}

static int restore(const struct monitor *monitor, struct instance *instance, const struct image *image,
                   cordon_error *error)
{
    struct vm *vm = instance->state;
    struct machine_request request = { monitor, image, instance->plan->workspace, config_for(instance, image),
                                       .folder = vm->folder };
    int status = saved_machine_start(&vm->machine, &request, instance->plan->restored->files, error);
    if (status < 0 || (status = resume_machine(instance, error)) < 0)
        return status;
    if ((status = init_requests_catch_up(&vm->init, error)) == -CORDON_ERROR_GONE)
        diagnose(instance, error);
    return status;
}

static int start(const struct monitor *monitor, struct instance *instance, cordon_error *error)
{
    AUTO(image_close) struct image image = NO_IMAGE;
    struct vm *vm = instance->state = malloc(sizeof(*vm));
    if (!vm)
        return fail_memory(error);
    *vm = (struct vm){ .machine = NO_MACHINE,
                       .init = { .service = &vm->machine.service, .usage = USAGE_UNKNOWN },
                       .folder = -1,
                       .channel = -1 };
    instance->applied.limits = image_system_limits(instance->plan);
    int status = image_open(&image, instance->plan->policy->image, error);
    if (status < 0 || (status = make_folder(vm, instance->plan, error)) < 0)
        return status;
    if ((status = (instance->plan->restored ? restore : start_afresh)(monitor, instance, &image, error)) < 0)
        return status;
    describe(instance, &image);
    vm->image_identity = saved_machine_identify(&image);
    if (vm->folder >= 0 && (vm->channel = fcntl(vm->machine.channel, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "keep the virtual machine's port");
    vm->is_running = true;
    vm->init.usage.cpu_us = 0;
    instance->guest.channel = take_fd(&vm->machine.channel);
    instance->guest.tunnelled = instance->guest.own_root = true;
    image_system_adopt_env(json_object_get(image.description, "env"), &instance->guest.env);
    set_walls(instance);
    return 0;
}

static void usage(struct instance *instance, struct usage *out)
{
    struct vm *vm = instance->state;
    if (vm->is_running)
        init_requests_usage(&vm->init);
    *out = vm->init.usage;
}

/* The sandbox is frozen inside first, so that none of it runs again before the clock and the random state are right.
 * What the keeper has sent is let into the machine before that, since a snapshot could not hold it on the way. */
static int pause_machine(struct instance *instance, cordon_error *error)
{
    struct vm *vm = instance->state;
    cordon_error ignored;
    for (int i = 0; i < DRAIN_ATTEMPTS && !socket_is_drained(vm->channel); i++)
        wait_us(DRAIN_PAUSE_US);
    int status = init_requests_freeze(&vm->init, error);
    if (status == 0 && (status = vm->machine.monitor->commands->stop(&vm->machine.control, error)) < 0) {
        vm->machine.monitor->commands->go_on(&vm->machine.control, &ignored);
        init_requests_thaw(&vm->init, &ignored);
    }
    vm->is_running = status < 0;
    return status;
}

/* No answer may be on its way, since it would be in neither the machine nor the snapshot. */
static int save(struct instance *instance, int files, cordon_error *error)
{
    struct vm *vm = instance->state;
    if (!socket_is_drained(vm->channel) || vm->init.unanswered)
        return fail(error, CORDON_ERROR_TIMEOUT,
                    "the virtual machine was too busy to be saved: let it run, and try again");
    return saved_machine_write(&vm->machine, vm->image_identity, files, error);
}

static int copy_back(struct instance *instance, cordon_error *error)
{
    struct vm *vm = instance->state;
    int status = init_requests_catch_up(&vm->init, error);
    if (status >= 0)
        status = init_files_copy_back(&vm->machine.service, instance, error);
    if (status == -CORDON_ERROR_GONE)
        machine_explain(&vm->machine, "the virtual machine has stopped", error);
    machine_stop(&vm->machine);
    vm->is_running = false;
    return status;
}

static void destroy(struct instance *instance)
{
    AUTO_FREE struct vm *vm = take_pointer(&instance->state);
    if (!vm)
        return;
    machine_stop(&vm->machine);
    close_fd(&vm->folder);
    close_fd(&vm->channel);
    json_decref(vm->image_identity);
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
static const struct pause_ops pause_ops = { .pause = pause_machine, .resume = resume_machine };
static const struct snapshot_ops snapshot_ops = { .save = save };

const struct provider provider_qemu = {
    .name = "qemu",
    .tier = TIER_VM,
    .probe = probe_qemu,
    .start = start_qemu,
    .diagnose = diagnose,
    .usage = usage,
    .destroy = destroy,
    .transfer = &transfer_ops,
    .pause = &pause_ops,
    .snapshots = &snapshot_ops,
};
