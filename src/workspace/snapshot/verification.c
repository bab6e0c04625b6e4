#include "workspace/snapshot/verification.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/locate.h"
#include "os/program.h"
#include "store/snapshot/description.h"
#include "store/snapshot/layers.h"
#include "store/snapshot/own_files.h"
#include "workspace/snapshot/layer_checksum.h"
#include "workspace/snapshot/layer_task.h"
#include "workspace/snapshot/other_owners.h"

#include <fcntl.h>

enum { BUDGET_ENTRIES = 128, BUDGET_BYTES = 1 << 20 };

static int fail_changed(const struct snapshot *snapshot, const struct snapshot_part *part, cordon_error *error)
{
    AUTO_FREE char *cause = text_format("its files for '%.1000s' have changed", part->path);
    return description_fail_damaged(snapshot, cause ? cause : "its files have changed", error);
}

static int read_part(int helper, int layers, const struct snapshot *snapshot, const struct snapshot_part *part,
                     cordon_error *error)
{
    for (const struct snapshot_layer *layer = part->layers; layer < part->layers + part->layer_count; layer++) {
        AUTO(buffer_free) struct buffer body = { 0 };
        struct message message = { .type = LAYER_SEAL };
        struct snapshot_layer found;
        int folder = open_folder(layers, layer->id);
        if (folder < 0)
            return fail_errno(error, "open the files of snapshot %s", snapshot->id);
        message_add_fd(&message, folder);
        layer_put(&body, layer);
        buffer_put_u8(&body, false);
        int status = layer_helper_ask(helper, &message, &body, &found, error);
        if (status < 0)
            return status;
        bool is_damaged = !text_equal(found.checksum, layer->checksum);
        layers_note_damage(layers, layer->id, is_damaged);
        if (is_damaged)
            return fail_changed(snapshot, part, error);
    }
    return 0;
}

int verification_read_all(const struct snapshot *snapshot, cordon_error *error)
{
    pid_t pid;
    AUTO_CLOSE int layers = open_folder(AT_FDCWD, snapshot->layers_path);
    if (layers < 0)
        return fail_errno(error, "open the files of snapshot %s", snapshot->id);
    AUTO_CLOSE int namespace = other_owners_open_namespace();
    int helper = layer_helper_start(layers, namespace, &pid, error);
    if (helper < 0)
        return helper;
    int status = 0;
    for (size_t i = 0; status == 0 && i < snapshot->part_count; i++)
        status = read_part(helper, layers, snapshot, &snapshot->parts[i], error);
    close(helper);
    program_wait(pid);
    return status < 0 ? status : own_files_check(snapshot, true, error);
}

/* A layer that cannot be read from here, for a file's mode, is passed over. */
int verification_read_small(const struct snapshot *snapshot, cordon_error *error)
{
    AUTO_CLOSE int layers = open_folder(AT_FDCWD, snapshot->layers_path);
    struct snapshot_layer left = { .bytes = BUDGET_BYTES, .entries = BUDGET_ENTRIES };
    for (const struct snapshot_part *part = snapshot->parts; part < snapshot->parts + snapshot->part_count; part++)
        for (const struct snapshot_layer *layer = part->layers; layer < part->layers + part->layer_count; layer++) {
            char checksum[LAYER_CHECKSUM_SIZE];
            if (!layers_is_sound(layers, layer->id))
                return fail_changed(snapshot, part, error);
            if (layer->bytes > left.bytes || layer->entries > left.entries)
                continue;
            left.bytes -= layer->bytes;
            left.entries -= layer->entries;
            AUTO_CLOSE int tree = layers_open_tree(layers, layer->id);
            if (tree >= 0 && layer_checksum(tree, false, checksum) == 0 && !text_equal(checksum, layer->checksum)) {
                layers_note_damage(layers, layer->id, true);
                return fail_changed(snapshot, part, error);
            }
        }
    return own_files_check(snapshot, false, error);
}
