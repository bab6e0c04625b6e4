#include "base/scope.h"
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
    ADD(argv, "-drive", "if=none,id=disk%d,file=/proc/self/fd/%d,file.locking=off,%s", fd, fd, options);
    ADD(argv, "-device", "virtio-blk-pci,drive=disk%d", fd);
}

static void add_arguments(const struct machine_shape *shape, struct strings *argv)
{
    strings_add(argv, "-nodefaults");
    strings_add(argv, "-no-user-config");
    strings_add(argv, "-no-reboot");
    ADD(argv, "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    /* The older "pc" computes its interrupt routes in ACPI code for each device, which is slow under emulation. */
    ADD(argv, "-machine", "q35,usb=off,sata=off,smbus=off,vmport=off,smm=off,dump-guest-core=off");
    ADD(argv, "-accel", shape->accelerated ? "kvm" : "tcg");
    /* x86-64-v2, which distributions have begun to require. Wider vectors only slow emulation down. */
    ADD(argv, "-cpu", shape->accelerated ? "host" : "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt");
    /* Before QEMU 8.1, one emulated CPU can keep a translation of code that another is patching. The kernel then loops
     * on a breakpoint that is no longer there, or panics. */
    ADD(argv, "-smp", "%u", shape->accelerated ? shape->cpus : 1);
    ADD(argv, "-m", "%" PRIu64 "M", shape->memory_mib);
    ADD(argv, "-display", "none");
    ADD(argv, "-nic", "none");
    ADD(argv, "-serial", "stdio");
    ADD(argv, "-kernel", "/proc/self/fd/%d", MACHINE_KERNEL);
    ADD(argv, "-initrd", "/proc/self/fd/%d", MACHINE_INITRAMFS);
    ADD(argv, "-append", "%s", shape->kernel_options);
    ADD(argv, "-device", "virtio-serial-pci,max_ports=%d", PORT_SERVICE + 1);
    add_port(argv, PORT_CHANNEL, MACHINE_CHANNEL);
    add_port(argv, PORT_SERVICE, MACHINE_SERVICE);
    add_disk(argv, MACHINE_ROOT, shape->root_is_qcow2 ? "format=qcow2,readonly=on" : "format=raw,readonly=on");
    add_disk(argv, MACHINE_SCRATCH, "format=raw,cache=unsafe,werror=report");
}

const struct monitor monitor_qemu = { "QEMU", find, add_arguments };
