/* Carries a channel over a plain byte stream: a container's attach stream, a virtio port, ssh. One tunnel at each end
 * makes the pair look like a local socket, descriptors included. Each passed descriptor becomes a stream with its own
 * flow control, and the receiver gets a stand-in that matches its access mode: a pipe's end for a one-way descriptor, a
 * socket for a two-way one. End of file, half-close and a reader that quits all carry across.
 *
 * Messages of one subject (the same range and id) stay in order. While one waits for that subject's streams, as
 * MESSAGE_AFTER_STREAMS asks, those of other subjects pass it.
 *
 * No descriptor's flags are changed. SIGPIPE must be blocked or ignored. */
#pragma once

#include "os/loop.h"

struct tunnel;

/* Takes both descriptors, which may be the same one, also on failure. `local` receives the socket to speak on, which
 * is closed from the tunnel's side, after all that arrived, when the byte stream ends or misbehaves. */
struct tunnel *tunnel_open(struct loop *loop, int read_fd, int write_fd, int *local, cordon_error *error);
/* Gives the readers of a subject's streams this long to catch up. One that then lags is cut off, so that the messages
 * which wait behind its stream arrive. */
void tunnel_set_drain_timeout(struct tunnel *tunnel, uint16_t range, uint32_t id, uint64_t timeout_ms);
/* Closes this end of all that a subject's streams deliver, whether or not the other end can be heard. */
void tunnel_drop_output(struct tunnel *tunnel, uint16_t range, uint32_t id);
/* For a kernel whose terminals turn no key into a signal. Such keys are kept from each terminal that was passed, while
 * its modes ask for signals, and `pressed` hears of them with the id under which it was passed. */
typedef void signal_key_listener(void *owner, uint32_t id, int signal_number);
void tunnel_catch_signal_keys(struct tunnel *tunnel, signal_key_listener *pressed, void *owner);
/* A descriptor that is open both ways is carried in one only, where `mode_of` gives O_RDONLY or O_WRONLY for it. */
struct message;
typedef int stream_mode_of(const struct message *message, size_t index);
void tunnel_narrow_streams(struct tunnel *tunnel, stream_mode_of *mode_of);
/* For a new tunnel whose byte stream starts with something else: it sends, but reads nothing until it is let to. */
void tunnel_hold_input(struct tunnel *tunnel, bool held);
/* While the other end is stopped: what is to be sent stays here, where tunnel_checkpoint.h finds it. */
void tunnel_hold_output(struct tunnel *tunnel, bool held);
/* True once either side has closed and all that could be delivered has been. */
bool tunnel_finished(const struct tunnel *tunnel);
/* Why the tunnel gave up on the byte stream; NULL if it has not, or if that simply ended. */
const cordon_error *tunnel_failure(const struct tunnel *tunnel);
/* Accepts NULL. */
void tunnel_close(struct tunnel *tunnel);
