#include "providers/vm/qemu.h"

#include "base/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/program.h"
#include "providers/vm/init_protocol.h"
#include "providers/vm/monitor.h"
#include "providers/vm/qemu_control.h"
#include "providers/vm/qemu_stream.h"

#include <inttypes.h>

static int find(const char *workspace, char program[PATH_MAX], cordon_error *error)
{
#ifdef __x86_64__
    if (program_find("qemu-system-x86_64", workspace, program, NULL) == 0)
        return 0;
    return fail(error, CORDON_ERROR_UNAVAILABLE, "qemu-system-x86_64 is not installed: install qemu-system-x86");
#else
    (void)workspace;
    program[0] = '\0';
    return fail(error, CORDON_ERROR_UNAVAILABLE, "virtual machines are supported on x86-64 only");
#endif
}

#define ADD(argv, option, ...) (strings_add(argv, option), strings_add_format(argv, __VA_ARGS__))

static void add_port(struct strings *argv, int number, int fd)
{
    ADD(argv, "-chardev", "socket,id=port%d,fd=%d", number, fd);
    ADD(argv, "-device", "virtserialport,chardev=port%d,nr=%d", number, number);
}

static void add_root_disk(struct strings *argv, bool is_qcow2)
{
    char path[DESCRIPTOR_PATH_SIZE];
    ADD(argv, "-drive", "if=none,id=root,file=%s,file.locking=off,format=%s,readonly=on",
        descriptor_path(MACHINE_ROOT, path), is_qcow2 ? "qcow2" : "raw");
    ADD(argv, "-device", "virtio-blk-pci,drive=root");
}

static void add_scratch_disk(struct strings *argv, const struct machine_config *config)
{
    char start[DESCRIPTOR_PATH_SIZE];
    struct layer_name below = { "" };
    descriptor_path(config->is_restored ? MACHINE_FOLDER : MACHINE_SCRATCH, start);
    for (size_t i = 0; i < config->layers.count; i++) {
        struct layer_name name = disk_layer_name(config->layers.numbers[i]);
        char path[sizeof(start) + sizeof(name.text)];
        text_print(path, sizeof(path), config->is_restored ? "%s/%s" : "%s%.0s", start, name.text);
        json_t *layer =
            qemu_control_describe_layer(name.text, path, i ? below.text : NULL, i + 1 == config->layers.count);
        strings_add(argv, "-blockdev");
        strings_adopt(argv, json_finish(layer, NULL));
        below = name;
    }
    ADD(argv, "-device", "virtio-blk-pci,drive=%s,werror=report", below.text);
}

static void add_control(struct strings *argv)
{
    ADD(argv, "-chardev", "socket,id=control,fd=%d", MACHINE_CONTROL);
    ADD(argv, "-mon", "chardev=control,mode=control");
    ADD(argv, "-global", "migration.send-configuration=off"); /* a section that qemu_stream.c need then not know */
}

/* Mapped privately, so that a page is read when it is first touched, and machines share those that they only read. */
static void add_saved_memory(struct strings *argv, uint64_t memory_mib)
{
    char folder[DESCRIPTOR_PATH_SIZE];
    ADD(argv, "-object",
        "memory-backend-file,id=" QEMU_MEMORY_BLOCK ",size=%" PRIu64 "M,share=off,mem-path=%s/" SAVED_MEMORY_FILE,
        memory_mib, descriptor_path(MACHINE_FOLDER, folder));
    ADD(argv, "-machine", "memory-backend=" QEMU_MEMORY_BLOCK);
    ADD(argv, "-incoming", "defer");
    strings_add(argv, "-S");
}

static void add_arguments(const struct machine_config *config, struct strings *argv)
{
    char path[DESCRIPTOR_PATH_SIZE];
    strings_add(argv, "-nodefaults");
    strings_add(argv, "-no-user-config");
    strings_add(argv, "-no-reboot");
    ADD(argv, "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    /* The older "pc" computes its interrupt routes in ACPI code for each device, which is slow under emulation. */
    ADD(argv, "-machine", "q35,usb=off,sata=off,smbus=off,vmport=off,smm=off,dump-guest-core=off");
    ADD(argv, "-accel", config->accelerated ? "kvm" : "tcg");
    /* x86-64-v2, which distributions have begun to require. Wider vectors only slow emulation down. */
    ADD(argv, "-cpu", config->accelerated ? "host" : "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt");
    /* Before QEMU 8.1, one emulated CPU can keep a translation of code that another is patching. The kernel then loops
     * on a breakpoint that is no longer there, or panics. */
    ADD(argv, "-smp", "%u", config->accelerated ? config->cpus : 1);
    ADD(argv, "-m", "%" PRIu64 "M", config->memory_mib);
    ADD(argv, "-display", "none");
    ADD(argv, "-nic", "none");
    ADD(argv, "-serial", "stdio");
    ADD(argv, "-kernel", "%s", descriptor_path(MACHINE_KERNEL, path));
    ADD(argv, "-initrd", "%s", descriptor_path(MACHINE_INITRAMFS, path));
    ADD(argv, "-append", "%s", config->kernel_options);
    ADD(argv, "-device", "virtio-serial-pci,max_ports=%d", PORT_SERVICE + 1);
    add_port(argv, PORT_CHANNEL, MACHINE_CHANNEL);
    add_port(argv, PORT_SERVICE, MACHINE_SERVICE);
    add_root_disk(argv, config->root_is_qcow2);
    add_scratch_disk(argv, config);
    if (config->is_long_lived)
        add_control(argv);
    if (config->is_restored)
        add_saved_memory(argv, config->memory_mib);
}

const struct monitor qemu_monitor = { "QEMU", find, add_arguments, &qemu_commands };
