#include "sandbox/checkpoint/keeper_checkpoint.h"

#include "base/scope.h"
#include "network/gate_checkpoint.h"
#include "protocol/freeze.h"
#include "protocol/tunnel_checkpoint.h"
#include "sandbox/checkpoint/checkpoint_file.h"
#include "sandbox/checkpoint/fixed_options.h"
#include "sandbox/core/network.h"
#include "sandbox/core/slot_table.h"
#include "store/snapshot/snapshot.h"

#define OPTIONS_FILE "options"
#define KEEPER_FILE "keeper"

enum saved_gate { SAVED_GATE_NONE, SAVED_GATE_ON_STANDBY, SAVED_GATE_OPEN };

bool keeper_checkpoint_is_restoring(const struct keeper *keeper)
{
    return keeper->plan->restored && keeper->plan->restored->has_processes;
}

bool keeper_checkpoint_is_ready(const struct keeper *keeper)
{
    return keeper->channel && channel_is_idle(keeper->channel) && tunnel_checkpoint_is_ready(keeper->tunnel);
}

static void put_slots(const struct keeper *keeper, struct buffer *out)
{
    buffer_put_u32(out, keeper->last_slot_id);
    for (const struct slot_entry *slot = keeper->slots; slot; slot = slot->next) {
        buffer_put_u32(out, slot->id);
        buffer_put_u32(out, slot->commands_sent);
        buffer_put_u8(out, slot->has_processes);
        buffer_put_u8(out, slot->spent);
    }
    buffer_put_u32(out, 0);
}

static int get_slots(struct keeper *keeper, struct cursor *saved, cordon_error *error)
{
    struct slot_entry **end = &keeper->slots;
    keeper->last_slot_id = cursor_u32(saved);
    for (uint32_t id; (id = cursor_u32(saved)); end = &(*end)->next) {
        struct slot_entry *slot = *end = malloc(sizeof(*slot));
        if (!slot)
            return fail_memory(error);
        *slot = (struct slot_entry){ .id = id, .commands_sent = cursor_u32(saved), .known_to_guest = true };
        slot->has_processes = cursor_u8(saved);
        slot->spent = cursor_u8(saved);
    }
    return 0;
}

static void put_gate(const struct keeper *keeper, struct buffer *out)
{
    buffer_put_u8(out, keeper->gate              ? SAVED_GATE_OPEN
                       : keeper->gate_on_standby ? SAVED_GATE_ON_STANDBY
                                                 : SAVED_GATE_NONE);
    if (keeper->gate)
        gate_checkpoint_put(keeper->gate, out);
}

/* A guest whose half is open goes on asking, so it gets a gate even where the new plan allows nothing. */
static int get_gate(struct keeper *keeper, const struct gate_listener *listener, struct cursor *saved,
                    cordon_error *error)
{
    enum saved_gate kind = cursor_u8(saved);
    if (kind != SAVED_GATE_OPEN) {
        keeper->gate_on_standby = kind == SAVED_GATE_ON_STANDBY ? listener : NULL;
        if (plan_has_gate(keeper->plan) && !keeper->gate_on_standby)
            return fail(error, CORDON_ERROR_REFUSED,
                        "the snapshot's machine was started with no way out: create a sandbox without the snapshot");
        return plan_has_gate(keeper->plan) ? network_wake_gate(keeper, error) : 0;
    }
    if (!(keeper->gate = gate_open(keeper->loop, keeper->plan->policy, listener, keeper, error)) ||
        gate_add_secrets(keeper->gate, &keeper->plan->secrets, error) < 0)
        return -error->code;
    keeper->changes_taken--; /* the guest confirms the new rules, which are no change of the user's */
    return gate_checkpoint_get(keeper->gate, saved, keeper->channel, error);
}

int keeper_checkpoint_write(const struct keeper *keeper, int files, cordon_error *error)
{
    AUTO(buffer_free) struct buffer options = { 0 };
    AUTO(buffer_free) struct buffer out = { 0 };
    fixed_options_put(keeper->plan, &options);
    buffer_put_sized(&out, keeper->evidence_told.data, keeper->evidence_told.size);
    buffer_put_u64(&out, keeper->last_job_number);
    tunnel_checkpoint_put(keeper->tunnel, &out);
    put_slots(keeper, &out);
    put_gate(keeper, &out);
    int status = checkpoint_file_write(files, OPTIONS_FILE, &options, error);
    return status < 0 ? status : checkpoint_file_write(files, KEEPER_FILE, &out, error);
}

int keeper_checkpoint_check_plan(struct keeper *keeper, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct cursor saved;
    int status = checkpoint_file_read(keeper->plan->restored->files, OPTIONS_FILE, &storage, &saved, error);
    return status < 0 ? status : fixed_options_check(keeper->plan, &saved, error);
}

int keeper_checkpoint_read(struct keeper *keeper, const struct gate_listener *listener, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct cursor saved;
    int status = checkpoint_file_read(keeper->plan->restored->files, KEEPER_FILE, &storage, &saved, error);
    if (status < 0)
        return status;
    struct cursor evidence = cursor_sized(&saved);
    buffer_add(&keeper->evidence_told, evidence.at, evidence.left);
    evidence_get(&evidence, &keeper->evidence);
    keeper->ready = true;
    keeper->last_job_number = cursor_u64(&saved);
    if ((status = tunnel_checkpoint_get(keeper->tunnel, &saved, error)) < 0 ||
        (status = get_slots(keeper, &saved, error)) < 0 || (status = get_gate(keeper, listener, &saved, error)) < 0)
        return status;
    return saved.failed ? checkpoint_file_fail_damaged(KEEPER_FILE, error) : 0;
}

void keeper_checkpoint_go_on(struct keeper *keeper)
{
    tunnel_checkpoint_end_the_rest(keeper->tunnel);
    channel_post(keeper->channel, GUEST_THAW, 0, NULL);
}
