#include "providers/vm/qemu.h"

#include "base/scope.h"
#include "os/descriptors.h"
#include "os/program.h"
#include "providers/vm/init_protocol.h"
#include "providers/vm/monitor.h"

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

static void add_disk(struct strings *argv, int fd, const char *options)
{
    char path[DESCRIPTOR_PATH_SIZE];
    ADD(argv, "-drive", "if=none,id=disk%d,file=%s,file.locking=off,%s", fd, descriptor_path(fd, path), options);
    ADD(argv, "-device", "virtio-blk-pci,drive=disk%d", fd);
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
    add_disk(argv, MACHINE_ROOT, config->root_is_qcow2 ? "format=qcow2,readonly=on" : "format=raw,readonly=on");
    add_disk(argv, MACHINE_SCRATCH, "format=raw,cache=unsafe,werror=report");
}

const struct monitor qemu_monitor = { "QEMU", find, add_arguments };
