#include "report/live/feed.h"

#include <errno.h>
#include <glib-unix.h>
#include <string.h>

/* A terminal or a pipe that polls as writable has room for this much. */
#define PIECE_SIZE 256

struct feed {
	char *frame, *next_frame;
	size_t written, size;
	unsigned watch;
	int failure; /* An errno. */
	bool *is_over;
};

struct feed *feed_new(bool *is_over)
{
	struct feed *feed = g_new0(struct feed, 1);

	feed->is_over = is_over;
	return feed;
}

void feed_free(struct feed *feed)
{
	g_clear_handle_id(&feed->watch, g_source_remove);
	g_free(feed->frame);
	g_free(feed->next_frame);
	g_free(feed);
}

static gboolean write_piece(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
	struct feed *feed = data;

	if (feed->written == feed->size) {
		g_free(feed->frame);
		feed->frame = g_steal_pointer(&feed->next_frame);
		feed->written = 0;
		feed->size = strlen(feed->frame);
	}

	ssize_t length =
		write(fd, feed->frame + feed->written, MIN(feed->size - feed->written, PIECE_SIZE));
	if (length >= 0) {
		feed->written += length;
	} else if (errno != EINTR && errno != EAGAIN) {
		feed->failure = errno;
		*feed->is_over = true;
	}
	if (!feed->failure && (feed->written < feed->size || feed->next_frame))
		return G_SOURCE_CONTINUE;
	feed->watch = 0;
	return G_SOURCE_REMOVE;
}

void feed_send(struct feed *feed, const char *frame)
{
	g_free(feed->next_frame);
	feed->next_frame = g_strdup(frame);
	if (!feed->watch && !feed->failure)
		feed->watch = g_unix_fd_add(STDOUT_FILENO, G_IO_OUT, write_piece, feed);
}

bool feed_finish(struct feed *feed, GError **error)
{
	while (feed->watch)
		g_main_context_iteration(NULL, TRUE);
	return !feed->failure || feed->failure == EPIPE ||
	       fail(error, "cannot write to standard output: %s", g_strerror(feed->failure));
}
