#include "os/linux/network_setup.h"

#include "base/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* With AI_ADDRCONFIG, glibc resolves no name in a family whose only address is 127.0.0.1 or ::1. It takes both
 * families, or the other one would be left out of every answer. These two are of kinds that programs pass over when
 * they look for an address to announce. A failure, as in a kernel without IPv6, only leaves things as they were. */
static void add_second_addresses(int routes)
{
    enum { FLAGS = NLM_F_REQUEST | NLM_F_CREATE };
    const struct {
        struct {
            struct nlmsghdr header;
            struct ifaddrmsg interface;
            struct rtattr attribute;
            uint8_t address[4];
        } ipv4;
        struct {
            struct nlmsghdr header;
            struct ifaddrmsg interface;
            struct rtattr attribute;
            uint8_t address[16];
        } ipv6;
    } requests = {
        { { .nlmsg_len = sizeof(requests.ipv4), .nlmsg_type = RTM_NEWADDR, .nlmsg_flags = FLAGS },
          { AF_INET, 8, 0, RT_SCOPE_HOST, LOOPBACK_INDEX },
          { RTA_LENGTH(sizeof(requests.ipv4.address)), IFA_LOCAL },
          { 127, 64, 0, 1 } },
        { { .nlmsg_len = sizeof(requests.ipv6), .nlmsg_type = RTM_NEWADDR, .nlmsg_flags = FLAGS },
          { AF_INET6, 128, IFA_F_NODAD, RT_SCOPE_LINK, LOOPBACK_INDEX },
          { RTA_LENGTH(sizeof(requests.ipv6.address)), IFA_LOCAL },
          { 0xfe, 0x80, [15] = 1 } },
    };
    (void)send(routes, &requests, sizeof(requests), MSG_DONTWAIT);
}

int loopback_raise(void)
{
    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
    AUTO_CLOSE int routes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    /* gVisor lets nobody set the flags, and has loopback up from the start. */
    if (routes < 0 || (ioctl(routes, SIOCSIFFLAGS, &request) < 0 && errno != ENOTTY))
        return -1;
    add_second_addresses(routes);
    return 0;
}

int network_open_low_ports(void)
{
    AUTO_CLOSE int setting = open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC);
    return setting < 0 || write(setting, "0", 1) < 0 ? -1 : 0;
}

bool loopback_is_alone(void)
{
    struct ifreq found[16];
    struct ifconf list = { .ifc_len = sizeof(found), .ifc_req = found };
    AUTO_CLOSE int handle = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (handle < 0 || ioctl(handle, SIOCGIFCONF, &list) < 0)
        return false;
    for (size_t i = 0; i < (size_t)list.ifc_len / sizeof(found[0]); i++)
        if (strcmp(found[i].ifr_name, "lo") != 0)
            return false;
    return true;
}
