/* Prints the seccomp programs as C, at build time. libseccomp supplies each architecture's system call numbers. Its
 * compiler is not used: it spends an instruction on each call, the kernel's time to load a program grows with its
 * length, and a search over runs of numbers is a quarter as long. */
#include "base/scope.h"
#include "os/linux/seccomp/rules.h"

#include <linux/audit.h>
#include <stdio.h>

static const struct architecture {
    const char *name;
    uint32_t tokens[2]; /* its own ABI, and its 32-bit one */
} architectures[] = { { "x86_64", { AUDIT_ARCH_X86_64, AUDIT_ARCH_I386 } },
                      { "aarch64", { AUDIT_ARCH_AARCH64, AUDIT_ARCH_ARM } } };

static bool print_program(const struct architecture *architecture, enum program_name name)
{
    struct draft draft = { .abis = { { architecture->tokens[0] }, { architecture->tokens[1] } } };
    rules_write(&draft, name);
    if (draft.unknown_call[0]) {
        (void)fprintf(stderr, "libseccomp does not know the system call '%s'\n", draft.unknown_call);
        return false;
    }
    if (draft.code.too_long) {
        (void)fprintf(stderr, "a filter needs more than %d instructions\n", ASSEMBLY_MAX_LENGTH);
        return false;
    }
    printf("    { %u, (struct sock_filter *)(const struct sock_filter[]){\n", draft.code.length);
    for (unsigned i = draft.code.length; i-- > 0;) {
        const struct sock_filter *instruction = &draft.code.reversed[i];
        printf("        { 0x%02x, %u, %u, 0x%x },\n", instruction->code, instruction->jt, instruction->jf,
               instruction->k);
    }
    printf("    } },\n");
    return true;
}

int main(void)
{
    printf("/* Generated from src/filters. */\n#include \"os/linux/seccomp/filters.h\"\n");
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        printf("\nconst struct sock_fprog filters_%s[BPF_PROGRAM_COUNT] = {\n", architectures[i].name);
        for (enum program_name name = 0; name < BPF_PROGRAM_COUNT; name++)
            if (!print_program(&architectures[i], name))
                return EXIT_FAILURE;
        printf("};\n");
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
