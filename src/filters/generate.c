/* Prints the seccomp programs as C, at build time. libseccomp supplies each architecture's system call numbers. Its
 * compiler is not used: it spends an instruction on each call, the kernel's time to load a program grows with its
 * length, and a search over runs of numbers is a quarter as long. */
#include "base/scope.h"
#include "filters/rules.h"

#include <linux/audit.h>
#include <stdio.h>

static const struct architecture {
    const char *name;
    uint32_t tokens[2]; /* its own ABI, and its 32-bit one */
} architectures[] = { { "x86_64", { AUDIT_ARCH_X86_64, AUDIT_ARCH_I386 } },
                      { "aarch64", { AUDIT_ARCH_AARCH64, AUDIT_ARCH_ARM } } };

/* Returns how many instructions it printed, or 0. */
static unsigned print_part(uint32_t token, enum program_name name, bool is_last)
{
    struct draft draft = { .architecture = token };
    rules_write(&draft, name, is_last);
    if (draft.unknown_call[0]) {
        (void)fprintf(stderr, "libseccomp does not know the system call '%s'\n", draft.unknown_call);
        return 0;
    }
    if (draft.code.too_long) {
        (void)fprintf(stderr, "a filter needs more than %d instructions\n", ASSEMBLY_MAX_LENGTH);
        return 0;
    }
    for (unsigned i = draft.code.length; i-- > 0;) {
        const struct sock_filter *instruction = &draft.code.reversed[i];
        printf("        { 0x%02x, %u, %u, 0x%x },\n", instruction->code, instruction->jt, instruction->jf,
               instruction->k);
    }
    return draft.code.length;
}

static bool print_program(const struct architecture *architecture, enum program_name name)
{
    size_t parts = name == BPF_KEEPER ? 1 : COUNT_OF(architecture->tokens); /* a keeper runs no 32-bit program */
    unsigned length = 0;
    printf("    { .filter = (struct sock_filter *)(const struct sock_filter[]){\n");
    for (size_t i = 0; i < parts; i++) {
        unsigned printed = print_part(architecture->tokens[i], name, i + 1 == parts);
        if (!printed)
            return false;
        length += printed;
    }
    printf("    }, .len = %u },\n", length);
    return true;
}

int main(void)
{
    printf("/* Generated from src/filters. */\n#include \"confine/filters.h\"\n");
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        printf("\nconst struct sock_fprog filters_%s[BPF_PROGRAM_COUNT] = {\n", architectures[i].name);
        for (enum program_name name = 0; name < BPF_PROGRAM_COUNT; name++)
            if (!print_program(&architectures[i], name))
                return EXIT_FAILURE;
        printf("};\n");
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
