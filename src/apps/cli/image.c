/* The verb image. */
#include "api/operator.h"
#include "apps/cli/output.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/units.h"
#include "base/words.h"

#include <string.h>

static void say_progress(void *owner, const char *line)
{
    (void)owner;
    say("%s", line);
}

static void read_packages(const struct call *call, struct strings *packages)
{
    AUTO(strings_free) struct strings values = { 0 };
    call_flag_values(call, "package", &values);
    for (size_t i = 0; i < values.count; i++)
        for (char *rest, *name = strtok_r(values.items[i], ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
            strings_add(packages, name);
}

static int build(struct call *call, const char *name)
{
    AUTO(strings_free) struct strings packages = { 0 };
    read_packages(call, &packages);
    struct image_order order = { .name = name,
                                 .root = call_flag(call, "root"),
                                 .container = call_flag(call, "container"),
                                 .disk = call_flag(call, "disk"),
                                 .packages = packages,
                                 .kernel = call_flag(call, "kernel"),
                                 .modules = call_flag(call, "modules") };
    const char *timeout = call_flag(call, "boot-timeout");
    if (!!order.root + !!order.container + !!order.disk + !!packages.count > 1)
        return fail(&call->error, CORDON_ERROR_INVALID, "give only one of --package, --root, --container and --disk");
    if (timeout && parse_duration_ms(timeout, &order.boot_timeout_ms, &call->error) < 0) {
        error_prefix(&call->error, "--boot-timeout");
        return -call->error.code;
    }
    progress_listen(say_progress, NULL);
    int status = operator_build_image(&order, &call->error);
    if (status == 0)
        say("built the VM image '%s'", order.name);
    return status;
}

static int list(struct call *call)
{
    AUTO_JSON json_t *images = operator_images(&call->error);
    if (!images || call_flag(call, "json"))
        return print_report(call, images);
    struct table table = { .columns = 4 };
    size_t index;
    json_t *image;
    table_add(&table, "NAME", "KERNEL", "CREATED", "SOURCE");
    json_array_foreach (images, index, image) {
        if (json_member_text(image, "error"))
            say("%s", json_member_text(image, "error"));
        else
            table_add(&table, json_member_text(image, "name"), json_member_text(image, "kernel"),
                      json_member_text(image, "created"), json_member_text(image, "source"));
    }
    table_print(&table);
    return 0;
}

static int change_root_copy(struct call *call, bool removes)
{
    AUTO(strings_free) struct strings left_out = { 0 };
    call_flag_values(call, "without", &left_out);
    if (call->operands.count > 1 || call->flags.count > (removes ? 0 : left_out.count))
        return fail(&call->error, CORDON_ERROR_INVALID, "usage: cordon image %s", call->verb->usage);
    progress_listen(say_progress, NULL);
    return removes ? operator_remove_root(&call->error) : operator_copy_root(&left_out, &call->error);
}

static int run_image(struct call *call)
{
    enum { LIST, BUILD, REMOVE, COPY_ROOT, REMOVE_ROOT };
    static const char *const actions[] = { "list", "build", "remove", "copy-root", "remove-root", NULL };
    size_t count = call->operands.count;
    const char *name = count > 1 ? call->operands.items[1] : NULL;
    int action = count ? parse_choice(call->operands.items[0], actions, &call->error) : LIST;
    if (action < 0)
        return action;
    if (action >= COPY_ROOT)
        return change_root_copy(call, action == REMOVE_ROOT);
    if (action == BUILD && !call_flag(call, "without"))
        return build(call, name);
    if (action == BUILD || (action == REMOVE) != (name != NULL) ||
        call->flags.count > (call_flag(call, "json") ? 1U : 0U))
        return fail(&call->error, CORDON_ERROR_INVALID, "usage: cordon image %s", call->verb->usage);
    return name ? operator_remove_image(name, &call->error) : list(call);
}

const struct verb verb_image = {
    .name = "image",
    .usage = "[list | build [NAME] [OPTION...] | remove NAME | copy-root [--without PATH]... | remove-root]",
    .summary = "build, list or remove the images of virtual machines, or the copy for --private-root",
    .flags =
        (const struct flag[]){
            { "package", "NAME", "add this installed package to the essential ones; may be repeated" },
            { "root", "FOLDER", "take the root from this folder" },
            { "container", "IMAGE", "take the root from this container image" },
            { "disk", "FILE", "take the root from this raw or qcow2 disk" },
            { "kernel", "FILE", "the kernel (default: the newest in /boot, else the distribution's)" },
            { "modules", "FOLDER", "the kernel's modules (default: lib/modules/RELEASE beside its folder)" },
            { "boot-timeout", "DURATION", "give up on a boot after this long (default: 2m)" },
            { "without", "PATH", "for copy-root: show the host's own, read-only, and save its space; may be repeated" },
            FLAG_JSON,
            { 0 },
        },
    .max_operands = 2,
    .run = run_image,
};
