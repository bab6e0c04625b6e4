/* The seccomp programs that generate.c generates at build time. */
#pragma once

#include <linux/audit.h>
#include <linux/filter.h>

#ifdef __x86_64__
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

enum program_name {
    BPF_NAMESPACED,
    BPF_SHARED_ONLINE,
    BPF_SHARED_OFFLINE,
    BPF_NESTED,
    BPF_PRIVATE_ROOT,
    /* These are laid over one of the above, and allow whatever they do not refuse. */
    BPF_NO_UNIX_SOCKETS,
    BPF_NO_TRUNCATION,
    BPF_NO_INTERNET,
    BPF_NO_SETID,
    /* For Cordon's own programs outside. It too allows whatever it does not refuse. */
    BPF_KEEPER,
    BPF_PROGRAM_COUNT,
};

extern const struct sock_fprog filters_x86_64[BPF_PROGRAM_COUNT];
extern const struct sock_fprog filters_aarch64[BPF_PROGRAM_COUNT];
