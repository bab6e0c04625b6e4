#include "os/library.h"

#include <dlfcn.h>
#include <string.h>

int library_load(const char *soname, const char *package, const struct library_symbol *symbols, size_t count,
                 cordon_error *error)
{
    void *library = dlopen(soname, RTLD_NOW);
    if (!library)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "%s: install %s", dlerror(), package);
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return fail(error, CORDON_ERROR_UNAVAILABLE, "%s has no %s: update %s", soname, symbols[i].name, package);
        memcpy(symbols[i].pointer, &address, sizeof(address));
    }
    return 0;
}
