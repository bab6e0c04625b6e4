#include "protocol/error_code.h"

#include "base/scope.h"

#include <stdbool.h>

enum { CODE_IO = 5 };

static const struct {
    int cause;
    uint16_t code;
} codes[] = {
    { EPERM, 1 },
    { ENOENT, 2 },
    { ESRCH, 3 },
    { EINTR, 4 },
    { EIO, 5 },
    { ENXIO, 6 },
    { E2BIG, 7 },
    { ENOEXEC, 8 },
    { EBADF, 9 },
    { ECHILD, 10 },
    { EAGAIN, 11 },
    { ENOMEM, 12 },
    { EACCES, 13 },
    { EFAULT, 14 },
    { EBUSY, 16 },
    { EEXIST, 17 },
    { EXDEV, 18 },
    { ENODEV, 19 },
    { ENOTDIR, 20 },
    { EISDIR, 21 },
    { EINVAL, 22 },
    { ENFILE, 23 },
    { EMFILE, 24 },
    { ENOTTY, 25 },
    { ETXTBSY, 26 },
    { EFBIG, 27 },
    { ENOSPC, 28 },
    { ESPIPE, 29 },
    { EROFS, 30 },
    { EMLINK, 31 },
    { EPIPE, 32 },
    { EDOM, 33 },
    { ERANGE, 34 },
    { EDEADLK, 35 },
    { ENAMETOOLONG, 36 },
    { ENOLCK, 37 },
    { ENOSYS, 38 },
    { ENOTEMPTY, 39 },
    { ELOOP, 40 },
    { ENOMSG, 42 },
    { EIDRM, 43 },
    { ENOLINK, 67 },
    { EPROTO, 71 },
    { EMULTIHOP, 72 },
    { EBADMSG, 74 },
    { EOVERFLOW, 75 },
    { EILSEQ, 84 },
    { EUSERS, 87 },
    { ENOTSOCK, 88 },
    { EDESTADDRREQ, 89 },
    { EMSGSIZE, 90 },
    { EPROTOTYPE, 91 },
    { ENOPROTOOPT, 92 },
    { EPROTONOSUPPORT, 93 },
    { ESOCKTNOSUPPORT, 94 },
    { EOPNOTSUPP, 95 },
    { ENOTSUP, 95 },
    { EAFNOSUPPORT, 97 },
    { EADDRINUSE, 98 },
    { EADDRNOTAVAIL, 99 },
    { ENETDOWN, 100 },
    { ENETUNREACH, 101 },
    { ENETRESET, 102 },
    { ECONNABORTED, 103 },
    { ECONNRESET, 104 },
    { ENOBUFS, 105 },
    { EISCONN, 106 },
    { ENOTCONN, 107 },
    { ETIMEDOUT, 110 },
    { ECONNREFUSED, 111 },
    { EHOSTUNREACH, 113 },
    { EALREADY, 114 },
    { EINPROGRESS, 115 },
    { ESTALE, 116 },
    { EDQUOT, 122 },
    { ECANCELED, 125 },
    { EOWNERDEAD, 130 },
    { ENOTRECOVERABLE, 131 },
};

uint16_t error_code_from_errno(int cause)
{
    bool taken = cause < 0 || cause > UINT16_MAX;
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (codes[i].cause == cause)
            return codes[i].code;
        taken |= codes[i].code == cause;
    }
    return taken ? CODE_IO : (uint16_t)cause;
}

int error_code_to_errno(uint32_t code)
{
    bool taken = code > UINT16_MAX;
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (codes[i].code == code)
            return codes[i].cause;
        taken |= (uint32_t)codes[i].cause == code;
    }
    return taken ? EIO : (int)code;
}
