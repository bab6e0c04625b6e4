#include "os/linux/seccomp/assembler.h"

#include <linux/seccomp.h>

static label emit(struct assembly *assembly, struct sock_filter instruction)
{
    if (assembly->length == ASSEMBLY_MAX_LENGTH)
        assembly->too_long = true;
    else
        assembly->reversed[assembly->length++] = instruction;
    return assembly->length;
}

void assembly_resume(struct assembly *assembly, const struct sock_fprog *program)
{
    for (unsigned i = program->len; i-- > 0;)
        emit(assembly, program->filter[i]);
}

unsigned short assembly_finish(const struct assembly *assembly, struct sock_filter code[ASSEMBLY_MAX_LENGTH])
{
    for (unsigned i = 0; i < assembly->length; i++)
        code[i] = assembly->reversed[assembly->length - 1 - i];
    return assembly->too_long ? 0 : (unsigned short)assembly->length;
}

uint32_t lower_half(unsigned argument)
{
    return (uint32_t)(offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t));
}

label emit_return(struct assembly *assembly, uint32_t action)
{
    for (unsigned i = 0; i < assembly->length; i++)
        if (assembly->reversed[i].code == (BPF_RET | BPF_K) && assembly->reversed[i].k == action)
            return i + 1;
    return emit(assembly, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action));
}

static label emit_before(struct assembly *assembly, uint16_t code, uint32_t value, label next)
{
    if (next != assembly->length)
        emit(assembly, (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, assembly->length - next));
    return emit(assembly, (struct sock_filter)BPF_STMT(code, value));
}

label emit_load(struct assembly *assembly, uint32_t offset, label next)
{
    return emit_before(assembly, BPF_LD | BPF_W | BPF_ABS, offset, next);
}

label emit_mask(struct assembly *assembly, uint32_t mask, label next)
{
    return emit_before(assembly, BPF_ALU | BPF_AND | BPF_K, mask, next);
}

static bool is_jump_to(const struct assembly *assembly, label at, label target)
{
    const struct sock_filter *instruction = &assembly->reversed[at - 1];
    return instruction->code == (BPF_JMP | BPF_JA) && at - 1 - instruction->k == target;
}

/* A conditional jump spans at most 255 instructions, one of which may yet be its other target's long jump. */
static label within_reach(struct assembly *assembly, label target)
{
    if (assembly->length - target < UINT8_MAX)
        return target;
    for (label at = assembly->length; assembly->length - at < UINT8_MAX; at--)
        if (is_jump_to(assembly, at, target))
            return at;
    return emit(assembly, (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, assembly->length - target));
}

label emit_branch(struct assembly *assembly, uint16_t comparison, uint32_t value, label yes, label no)
{
    yes = within_reach(assembly, yes);
    no = within_reach(assembly, no);
    return emit(assembly,
                (struct sock_filter)BPF_JUMP(BPF_JMP | comparison | BPF_K, value, (uint8_t)(assembly->length - yes),
                                             (uint8_t)(assembly->length - no)));
}

/* Run i begins at the number starts[i]. */
static label emit_search(struct assembly *assembly, const label *targets, const uint32_t *starts, size_t count)
{
    if (count == 1)
        return targets[starts[0]];
    if (count == 3 && starts[2] == starts[1] + 1 && targets[starts[0]] == targets[starts[2]])
        return emit_branch(assembly, BPF_JEQ, starts[1], targets[starts[1]], targets[starts[0]]);
    size_t half = count / 2;
    label upper = emit_search(assembly, targets, starts + half, count - half);
    label lower = emit_search(assembly, targets, starts, half);
    return emit_branch(assembly, BPF_JGE, starts[half], upper, lower);
}

label emit_switch(struct assembly *assembly, const label *targets, uint32_t count)
{
    uint32_t starts[ASSEMBLY_MAX_LENGTH] = { 0 };
    size_t runs = 1;
    for (uint32_t number = 1; number < count; number++) {
        if (targets[number] == targets[number - 1])
            continue;
        if (runs == ASSEMBLY_MAX_LENGTH)
            assembly->too_long = true;
        else
            starts[runs++] = number;
    }
    return emit_search(assembly, targets, starts, runs);
}
