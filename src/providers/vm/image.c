#include "providers/vm/image.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

enum { DESCRIPTION_MAX_BYTES = 1 << 20, QCOW2_HEADER_BYTES = 80, QCOW2_EXTERNAL_DATA = 1 << 2 };

int image_folder(char out[PATH_MAX], cordon_error *error)
{
    char state[PATH_MAX];
    const char *stated = secure_getenv("CORDON_VM_IMAGES");
    if (stated && stated[0]) {
        if (stated[0] != '/' || !text_print(out, PATH_MAX, "%s", stated))
            return fail(error, CORDON_ERROR_INVALID, "CORDON_VM_IMAGES must be an absolute path");
        return 0;
    }
    int status = place_state(state, error);
    return status < 0 || path_join(out, state, "images") ? status : fail_errno(error, "name the folder of images");
}

int image_check_name(const char *name, cordon_error *error)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (length && name[length] && strchr("._-:", name[length])))
        length++;
    if (length && length <= IMAGE_MAX_NAME && !name[length])
        return 0;
    return fail(error, CORDON_ERROR_INVALID,
                "'%s' cannot name a VM image: use up to %d letters, digits and ._-:, beginning with a letter or digit",
                name, IMAGE_MAX_NAME);
}

uint64_t image_number(const struct image *image, const char *name)
{
    json_int_t number = json_integer_value(json_object_get(image->description, name));
    return number > 0 ? (uint64_t)number : 0;
}

static int fail_unknown(const char *name, cordon_error *error)
{
    bool has_tag = strchr(name, ':');
    return fail(error, CORDON_ERROR_NOT_FOUND, "there is no VM image '%s': make it with `cordon image build %s%s%s`",
                name, name, has_tag ? " --container " : "", has_tag ? name : "");
}

static int open_named(struct image *image, const char *name, cordon_error *error)
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    AUTO(buffer_free) struct buffer text = { 0 };
    int status = image_folder(folder, error);
    if (status < 0 || (status = image_check_name(name, error)) < 0)
        return status;
    if (!path_join(path, folder, name) || (image->dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return errno == ENOENT ? fail_unknown(name, error) : fail_errno(error, "open the VM image '%s'", name);
    if (file_read(image->dir, IMAGE_DESCRIPTION, DESCRIPTION_MAX_BYTES, &text) == 0)
        image->description = json_loadb(text.data, text.size, 0, NULL);
    if (image_number(image, "format") > IMAGE_FORMAT)
        return fail(error, CORDON_ERROR_INVALID, "the VM image '%s' is from a newer Cordon: build it again", name);
    if (!image_number(image, "format") || image_number(image, "modules") > IMAGE_MAX_MODULES ||
        (image->kernel = open_regular(image->dir, IMAGE_KERNEL)) < 0 ||
        (image->root = open_regular(image->dir, IMAGE_ROOT)) < 0)
        return fail(error, CORDON_ERROR_INVALID, "the VM image '%s' is damaged: build it again", name);
    return image_examine_disk(image, name, error);
}

/* A qcow2 file can name other files of the host's, which the machine could then read. */
int image_examine_disk(struct image *image, const char *path, cordon_error *error)
{
    uint8_t bytes[QCOW2_HEADER_BYTES];
    if (pread(image->root, bytes, sizeof(bytes), 0) != sizeof(bytes))
        return fail(error, CORDON_ERROR_INVALID, "'%s' is too short to be a disk image", path);
    struct cursor header = cursor_over(bytes, sizeof(bytes));
    image->root_is_qcow2 = memcmp(cursor_bytes(&header, 4), "QFI\xfb", 4) == 0;
    uint32_t version = cursor_u32(&header);
    bool backed = cursor_u64(&header) != 0;
    cursor_bytes(&header, header.left - sizeof(uint64_t));
    bool external = version > 2 && (cursor_u64(&header) & QCOW2_EXTERNAL_DATA);
    if (image->root_is_qcow2 && (backed || external))
        return fail(error, CORDON_ERROR_INVALID, "'%s' refers to another file: flatten it with `qemu-img convert`",
                    path);
    return 0;
}

static int open_disk(struct image *image, const char *path, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    AUTO_CLOSE int disk = locate(AT_FDCWD, path, LOCATE_FOLLOW_LAST, &at) < 0 ? -1 : open_regular(at.dir, at.name);
    if (disk < 0)
        return fail_errno(error, "open the disk image '%s'", path);
    int status = open_named(image, IMAGE_DEFAULT, error);
    if (status < 0) {
        error_prefix(error, "a ready disk boots on the default image's kernel");
        return status;
    }
    json_object_del(image->description, "env");
    close_fd(&image->root);
    image->root = take_fd(&disk);
    return image_examine_disk(image, path, error);
}

int image_open(struct image *image, const char *reference, cordon_error *error)
{
    cordon_error cause;
    *image = NO_IMAGE;
    int status = reference && strchr(reference, '/') ? open_disk(image, reference, &cause)
                                                     : open_named(image, reference ? reference : IMAGE_DEFAULT, &cause);
    return status < 0 ? fail(error, CORDON_ERROR_UNAVAILABLE, "%s", cause.message) : 0;
}

void image_close(struct image *image)
{
    close_fd(&image->dir);
    close_fd(&image->kernel);
    close_fd(&image->root);
    json_decref(take_pointer(&image->description));
}
