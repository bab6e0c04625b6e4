#include "guest/linux/own_network.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/linux/network_setup.h"
#include "os/linux/privileges.h"
#include "os/linux/tcp_segments.h"

static int openings[SEGMENT_FAMILIES] = { -1, -1 };

int own_network_prepare(char *const *arguments)
{
    if (!text_equal(arguments[0], "network"))
        return 0;
    (void)loopback_raise();
    segments_open(SEGMENT_OPENING, openings);
    if (!arguments[1])
        return 0;
    uid_t uid = (uid_t)strtoul(arguments[1], NULL, 10);
    if (has_capabilities())
        (void)empty_bounding_set(); /* where this may not be done, no_new_privs still keeps an exec from gaining any */
    return setresuid(uid, uid, uid) < 0 ? -1 : drop_capabilities();
}

int own_network_take_socket(size_t family)
{
    return take_fd(&openings[family]);
}
