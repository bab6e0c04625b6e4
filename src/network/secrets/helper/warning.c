#include "network/secrets/helper/warning.h"

#include "base/scope.h"
#include "network/secrets/messages.h"
#include "os/helper.h"
#include "protocol/message.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

enum { WARNING_SIZE = 1024 };

void warning_send(const char *format, ...)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    AUTO(buffer_free) struct buffer body = { 0 };
    char text[WARNING_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    buffer_put_string(&body, text);
    pthread_mutex_lock(&turn);
    (void)message_send(HELPER_SOCKET_FD, &(struct message){ .type = TLS_WARNING }, &body, -1, NULL);
    pthread_mutex_unlock(&turn);
}
