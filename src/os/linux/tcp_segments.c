#include "os/tcp_segments.h"

#include "base/scope.h"
#include "os/linux/network_setup.h"
#include "os/socket_options.h"

#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <string.h>

enum { HEADERS_MAX_BYTES = 80, QUEUE_BYTES = 1 << 20 };

/* No client's packets start out with so many hops left, unless it asks for that. */
enum { HOP_LIMIT_MAX = 255 };

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

/* An IPv4 raw socket is given the IP header too, and an IPv6 one is not. */
static int attach_filter(int fd, bool ipv4, enum tcp_segment_kind kind)
{
    const uint32_t hop_limit = SKF_NET_OFF + (ipv4 ? offsetof(struct ip, ip_ttl) : offsetof(struct ip6_hdr, ip6_hlim));
    struct sock_filter steps[] = {
        BPF_STMT(ipv4 ? BPF_LDX | BPF_B | BPF_MSH : BPF_LDX | BPF_W | BPF_IMM, 0),
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, offsetof(struct tcphdr, th_flags)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_RST | TH_ACK),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kind == TCP_SEGMENT_SYN ? TH_SYN : TH_RST | TH_ACK, 0, 3),
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, hop_limit),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, HOP_LIMIT_MAX, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, HEADERS_MAX_BYTES),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    /* Of all resets, only the answer to a SYN has the sequence number 0. */
    if (kind == TCP_SEGMENT_RESET) {
        steps[4] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_IND, offsetof(struct tcphdr, th_seq));
        steps[5] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1);
    }
    struct sock_fprog filter = { .len = COUNT_OF(steps), .filter = steps };
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
}

static int open_socket(bool ipv4, enum tcp_segment_kind kind)
{
    AUTO_CLOSE int fd = socket(ipv4 ? AF_INET : AF_INET6, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);
    if (fd < 0 || attach_filter(fd, ipv4, kind) < 0)
        return -1;
    /* To IPv6, an address that is local only by a route is not one to send from. */
    if (!ipv4 && (socket_set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1) < 0 ||
                  socket_set_option(fd, IPPROTO_IPV6, IPV6_FREEBIND, 1) < 0))
        return -1;
    (void)socket_set_option(fd, SOL_SOCKET, SO_RCVBUF, QUEUE_BYTES);
    return take_fd(&fd);
}

void tcp_segments_open(enum tcp_segment_kind kind, int sockets[TCP_FAMILY_COUNT])
{
    sockets[TCP_FAMILY_IPV4] = open_socket(true, kind);
    sockets[TCP_FAMILY_IPV6] = open_socket(false, kind);
}

bool tcp_segments_read(int socket, struct tcp_segment *segment)
{
    uint8_t bytes[HEADERS_MAX_BYTES] = { 0 };
    union socket_address sender = { 0 };
    union control control = { 0 };
    struct iovec room = { bytes, sizeof(bytes) };
    struct msghdr message = { &sender, sizeof(sender), &room, 1, &control, sizeof(control), 0 };
    if (recvmsg(socket, &message, MSG_DONTWAIT) <= 0 || !endpoint_from_socket(&sender, &segment->from))
        return false;
    struct cursor packet = cursor_over(bytes, sizeof(bytes));
    if (sender.any.sa_family == AF_INET) {
        struct cursor header = packet;
        cursor_bytes(&header, offsetof(struct ip, ip_dst));
        segment->to.address = address_from_ipv4(cursor_u32(&header));
        cursor_bytes(&packet, sizeof(uint32_t) * (bytes[0] & 0xf));
    } else {
        memcpy(&segment->to.address, CMSG_DATA(&control.header) + offsetof(struct in6_pktinfo, ipi6_addr),
               sizeof(segment->to.address));
    }
    segment->from.port = cursor_u16(&packet);
    segment->to.port = cursor_u16(&packet);
    segment->sequence = cursor_u32(&packet);
    return true;
}

/* The kernel drops a packet that has fewer hops left than its socket's minimum. */
int tcp_segments_drop_syns(int listener, enum tcp_family family)
{
    return family == TCP_FAMILY_IPV4 ? socket_set_option(listener, IPPROTO_IP, IP_MINTTL, HOP_LIMIT_MAX)
                                     : socket_set_option(listener, IPPROTO_IPV6, IPV6_MINHOPCOUNT, HOP_LIMIT_MAX);
}

/* The sender may have the link-local address of loopback, which means nothing without its interface. */
socklen_t tcp_segments_sender(const struct tcp_segment *syn, union socket_address *out)
{
    socklen_t size = endpoint_to_socket(&syn->from, out);
    if (out->any.sa_family == AF_INET6)
        out->ipv6.sin6_scope_id = LOOPBACK_INDEX;
    return size;
}

static uint32_t sum_words(const void *bytes, size_t size)
{
    uint32_t sum = 0;
    for (struct cursor words = cursor_over(bytes, size); words.left;)
        sum += cursor_u16(&words);
    return sum;
}

/* One sum serves both families, since the 0xffff in a mapped IPv4 address is a zero in ones' complement. */
static uint16_t checksum(const struct tcp_segment *ends, const struct tcphdr *header)
{
    uint32_t sum = sum_words(&ends->from.address, sizeof(struct address)) +
                   sum_words(&ends->to.address, sizeof(struct address)) + IPPROTO_TCP + (uint32_t)sizeof(*header) +
                   sum_words(header, sizeof(*header));
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return htons((uint16_t)~sum);
}

/* Returns the size of the control message. */
static size_t choose_source(union control *control, const struct address *source)
{
    struct in_pktinfo ipv4 = { .ipi_spec_dst = { htonl(address_ipv4(source)) } };
    struct in6_pktinfo ipv6 = { .ipi6_ifindex = LOOPBACK_INDEX };
    memcpy(&ipv6.ipi6_addr, source, sizeof(*source));
    bool is_ipv4 = address_is_ipv4(source);
    size_t size = is_ipv4 ? sizeof(ipv4) : sizeof(ipv6);
    control->header.cmsg_len = CMSG_LEN(size);
    control->header.cmsg_level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
    control->header.cmsg_type = is_ipv4 ? IP_PKTINFO : IPV6_PKTINFO;
    memcpy(CMSG_DATA(&control->header), is_ipv4 ? (void *)&ipv4 : &ipv6, size);
    return CMSG_SPACE(size);
}

void tcp_segments_refuse(int socket, const struct tcp_segment *syn)
{
    struct tcphdr reset = {
        .th_sport = htons(syn->to.port),
        .th_dport = htons(syn->from.port),
        .th_seq = htonl(1),
        .th_ack = htonl(syn->sequence + 1),
        .th_off = sizeof(reset) / sizeof(uint32_t),
        .th_flags = TH_RST | TH_ACK,
    };
    reset.th_sum = checksum(syn, &reset);
    union socket_address client;
    union control control = { 0 };
    struct iovec bytes = { &reset, sizeof(reset) };
    socklen_t size = endpoint_to_socket(&(struct endpoint){ syn->from.address, 0 }, &client);
    struct msghdr message = { &client, size, &bytes, 1, &control, choose_source(&control, &syn->to.address), 0 };
    (void)sendmsg(socket, &message, MSG_DONTWAIT);
}
