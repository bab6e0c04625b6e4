#include "apps/server/core/libmicrohttpd.h"

#include "base/scope.h"
#include "os/library.h"

struct libmicrohttpd mhd;

int libmicrohttpd_load(cordon_error *error)
{
#define SYMBOL(name) { "MHD_" #name, &mhd.name },
    static const struct library_symbol symbols[] = { LIBMICROHTTPD_FUNCTIONS(SYMBOL) };
    return library_load("libmicrohttpd.so.12", "libmicrohttpd", symbols, COUNT_OF(symbols), error);
}
