#include "providers/vm/saved_machine.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/file_copy.h"
#include "os/virtualization.h"
#include "providers/vm/saved_memory.h"
#include "store/receipt/digest.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <string.h>

#define DESCRIPTION_FILE "machine.json"
#define STATE_FILE "state"

enum { FORMAT = 1, DESCRIPTION_MAX_BYTES = 64 << 10, STATE_MAX_BYTES = 256 << 20 };

struct description {
    json_t *json; /* owns the rest */
    const char *release, *state_digest;
    json_t *image;
    struct machine_config config;
};

static json_t *identify_file(int fd)
{
    struct stat status = { 0 };
    fstat(fd, &status);
    return json_pack("{sI sI}", "size_bytes", (json_int_t)status.st_size, "modified_ns",
                     (json_int_t)status.st_mtim.tv_sec * 1000 * 1000 * 1000 + status.st_mtim.tv_nsec);
}

json_t *saved_machine_identify(const struct image *image)
{
    return json_pack("{so so}", "kernel", identify_file(image->kernel), "root", identify_file(image->root));
}

/* A copy will do where a link cannot be made, as on a file system that has none. */
static int share(int file, int to_dir, const char *name)
{
    char path[DESCRIPTOR_PATH_SIZE];
    if (linkat(AT_FDCWD, descriptor_path(file, path), to_dir, name, AT_SYMLINK_FOLLOW) == 0)
        return 0;
    AUTO_CLOSE int copy = openat(to_dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0 || file_copy_contents(file, copy, NULL) == 0)
        return copy < 0 ? -1 : 0;
    int cause = errno;
    unlinkat(to_dir, name, 0);
    errno = cause;
    return -1;
}

static int share_named(int from_dir, const char *from, int to_dir, const char *to)
{
    AUTO_CLOSE int file = openat(from_dir, from, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return file < 0 ? -1 : share(file, to_dir, to);
}

static struct layer_name name_at(const struct disk_layers *layers, size_t index)
{
    return disk_layer_name(layers->numbers[index]);
}

static int merge_layers(struct machine *machine, cordon_error *error)
{
    const struct monitor_commands *commands = machine->monitor->commands;
    struct disk_layers *layers = &machine->config.layers;
    size_t top = layers->count - 1;
    int status = commands->merge_layers(&machine->control, name_at(layers, 0).text, name_at(layers, top).text, error);
    if (status < 0)
        return status;
    for (size_t i = top - 1; i > 0; i--) {
        commands->forget_layer(&machine->control, name_at(layers, i).text);
        unlinkat(machine->folder, name_at(layers, i).text, 0);
    }
    layers->numbers[1] = layers->numbers[top];
    layers->count = 2;
    return 0;
}

/* Afterwards all that has been written lies beneath the top layer. If the monitor fails to say that it took the new
 * file, that stays and rules out further snapshots, since it may be in use. */
static int add_layer(struct machine *machine, cordon_error *error)
{
    struct disk_layers *layers = &machine->config.layers;
    int status = layers->count == DISK_MAX_LAYERS ? merge_layers(machine, error) : 0;
    unsigned top = layers->numbers[layers->count - 1];
    if (status < 0 || (status = disk_layer_make(machine->folder, top + 1, layers->size_bytes, error)) < 0 ||
        (status = machine->monitor->commands->add_layer(&machine->control, disk_layer_name(top).text,
                                                        disk_layer_name(top + 1).text, error)) < 0)
        return status;
    layers->numbers[layers->count++] = top + 1;
    if (machine->scratch >= 0 && share(machine->scratch, machine->folder, name_at(layers, 0).text) < 0)
        return state_folder_fail(error, "keep the virtual machine's disk");
    close_fd(&machine->scratch);
    return 0;
}

static int write_state(struct machine *machine, int files, char digest_out[DIGEST_TEXT_SIZE], cordon_error *error)
{
    AUTO(saved_memory_close) struct saved_memory memory;
    struct digest digest;
    int status = saved_memory_open(&memory, machine->folder, machine->config.memory_mib << 20, error);
    if (status < 0)
        return status;
    AUTO_CLOSE int fd = openat(files, STATE_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *state = fd < 0 ? NULL : fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    if (!state)
        return state_folder_fail(error, "save the virtual machine");
    status = machine->monitor->commands->save(&machine->control, state, &memory, error);
    (void)fclose(state);
    if (status < 0 || (status = saved_memory_finish(&memory, error)) < 0)
        return status;
    digest_begin(&digest);
    if (lseek(fd, 0, SEEK_SET) < 0 || digest_add_file(&digest, fd) < 0)
        return fail_errno(error, "read the virtual machine's state again");
    digest_text(&digest, digest_out);
    return 0;
}

static int share_with_snapshot(const struct machine *machine, int files)
{
    const struct disk_layers *layers = &machine->config.layers;
    for (unsigned i = 0; i + 1 < layers->count; i++)
        if (share_named(machine->folder, name_at(layers, i).text, files, disk_layer_name(i).text) < 0)
            return -1;
    return share_named(machine->folder, SAVED_MEMORY_FILE, files, SAVED_MEMORY_FILE);
}

int saved_machine_write(struct machine *machine, json_t *image_identity, int files, cordon_error *error)
{
    const struct machine_config *config = &machine->config;
    char digest[DIGEST_TEXT_SIZE];
    int status = add_layer(machine, error);
    if (status < 0 || (status = write_state(machine, files, digest, error)) < 0)
        return status;
    AUTO_FREE char *text =
        json_finish(json_pack("{si ss ss sO sb si sI sI si}", "format", FORMAT, "release", machine->control.release,
                              "state_sha256", digest, "image", image_identity, "accelerated", config->accelerated,
                              "cpus", (int)config->cpus, "memory_mib", (json_int_t)config->memory_mib, "disk_bytes",
                              (json_int_t)config->layers.size_bytes, "layers", (int)config->layers.count - 1),
                    error);
    if (!text)
        return -CORDON_ERROR_SYSTEM;
    if (share_with_snapshot(machine, files) < 0 || file_replace(files, DESCRIPTION_FILE, text, strlen(text), 0600) < 0)
        return state_folder_fail(error, "save the virtual machine");
    return 0;
}

static int fail_damaged(const char *name, cordon_error *error)
{
    return fail(error, CORDON_ERROR_PROTOCOL, "the snapshot is damaged: its machine's '%s' is not as it was saved",
                name);
}

static void description_free(struct description *description)
{
    json_decref(description->json);
}

static int read_description(int files, struct description *out, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    int accelerated;
    int cpus;
    int layers;
    json_int_t memory_mib;
    json_int_t disk_bytes;
    if (file_read(files, DESCRIPTION_FILE, DESCRIPTION_MAX_BYTES, &text) == 0)
        out->json = json_loadb(text.data, text.size, 0, NULL);
    if (json_integer_value(json_object_get(out->json, "format")) > FORMAT)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "the snapshot's machine is from a later version of Cordon: upgrade");
    if (json_unpack(out->json, "{ss ss so sb si sI sI si}", "release", &out->release, "state_sha256",
                    &out->state_digest, "image", &out->image, "accelerated", &accelerated, "cpus", &cpus, "memory_mib",
                    &memory_mib, "disk_bytes", &disk_bytes, "layers", &layers) < 0 ||
        layers < 1 || layers >= DISK_MAX_LAYERS)
        return fail_damaged(DESCRIPTION_FILE, error);
    out->config.accelerated = accelerated;
    out->config.cpus = (unsigned)cpus;
    out->config.memory_mib = (uint64_t)memory_mib;
    out->config.layers = (struct disk_layers){ .count = (size_t)layers + 1, .size_bytes = (uint64_t)disk_bytes };
    for (unsigned i = 0; i < out->config.layers.count; i++)
        out->config.layers.numbers[i] = i;
    return 0;
}

/* The machine's memory holds parts of the image's file system, which would not fit another. */
static int check_host(const struct description *saved, const struct image *image, cordon_error *error)
{
    static const char *const parts[] = { "kernel", "root" };
    AUTO_JSON json_t *identity = saved_machine_identify(image);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!json_equal(json_object_get(identity, parts[i]), json_object_get(saved->image, parts[i])))
            return fail(error, CORDON_ERROR_CONFLICT,
                        "the %s of the VM image has changed since the snapshot was taken: put the old image back, with "
                        "its files' times, or make the snapshot again",
                        parts[i]);
    if (saved->config.accelerated && !virtualization_available())
        return fail(error, CORDON_ERROR_CONFLICT, "the snapshot was taken on KVM, which cannot be used here now");
    return 0;
}

static int share_with_machine(int files, int folder, const struct disk_layers *layers, cordon_error *error)
{
    unsigned top = layers->numbers[layers->count - 1];
    for (unsigned i = 0; i <= top; i++) {
        struct layer_name layer = disk_layer_name(i);
        const char *name = i < top ? layer.text : SAVED_MEMORY_FILE;
        if (share_named(files, name, folder, name) < 0)
            return errno == ENOENT ? fail_damaged(name, error) : state_folder_fail(error, "use the snapshot's files");
    }
    return disk_layer_make(folder, top, layers->size_bytes, error);
}

static int read_state(int files, const char *expected, struct buffer *state, cordon_error *error)
{
    char digest[DIGEST_TEXT_SIZE];
    if (file_read(files, STATE_FILE, STATE_MAX_BYTES, state) < 0)
        return fail_damaged(STATE_FILE, error);
    digest_text_of(state->data, state->size, digest);
    return text_equal(digest, expected) ? 0 : fail_damaged(STATE_FILE, error);
}

static int load(struct machine *machine, const struct description *saved, int files, cordon_error *error)
{
    AUTO(buffer_free) struct buffer state = { 0 };
    const struct monitor *monitor = machine->monitor;
    int status = read_state(files, saved->state_digest, &state, error);
    if (status < 0 || (status = monitor->commands->connect(&machine->control, error)) < 0)
        return status;
    if (!text_equal(machine->control.release, saved->release))
        return fail(error, CORDON_ERROR_CONFLICT,
                    "the snapshot was taken with %s %.20s, and this is %s: install that release, or make the snapshot "
                    "again",
                    monitor->title, saved->release, machine->control.release);
    return monitor->commands->load(&machine->control, cursor_over(state.data, state.size), error);
}

int saved_machine_start(struct machine *machine, struct machine_request *request, int files, cordon_error *error)
{
    AUTO(description_free) struct description saved = { .config = request->config };
    int status = read_description(files, &saved, error);
    if (status < 0 || (status = check_host(&saved, request->image, error)) < 0 ||
        (status = share_with_machine(files, request->folder, &saved.config.layers, error)) < 0)
        return status;
    request->config = saved.config;
    request->config.is_restored = true;
    if ((status = machine_start(machine, request, error)) < 0)
        return status;
    if ((status = load(machine, &saved, files, error)) == -CORDON_ERROR_GONE)
        machine_explain(machine, "the snapshot's virtual machine could not be restored", error);
    return status;
}
