#include "os/libcurl.h"

#include "base/scope.h"
#include "os/library.h"

struct libcurl libcurl;

int libcurl_load(cordon_error *error)
{
#define SYMBOL(name) { "curl_" #name, &libcurl.name },
    static const struct library_symbol symbols[] = { LIBCURL_FUNCTIONS(SYMBOL) };
    return library_load("libcurl.so.4", "libcurl", symbols, COUNT_OF(symbols), error);
}
