#include "os/places.h"

#include <link.h>
#include <stdlib.h>
#include <unistd.h>

static int find_own_library(struct dl_phdr_info *object, size_t size, void *out)
{
    uintptr_t here = (uintptr_t)find_own_library - object->dlpi_addr;
    (void)size;
    for (size_t i = 0; object->dlpi_name[0] && i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_LOAD &&
            here - object->dlpi_phdr[i].p_vaddr < object->dlpi_phdr[i].p_memsz)
            return realpath(object->dlpi_name, out) != NULL;
    return 0;
}

int place_self(char out[PATH_MAX], cordon_error *error)
{
    if (dl_iterate_phdr(find_own_library, out))
        return 0;
    ssize_t length = readlink("/proc/self/exe", out, PATH_MAX - 1);
    if (length < 0)
        return fail_errno(error, "find Cordon's own program through /proc/self/exe");
    out[length] = '\0';
    return 0;
}
