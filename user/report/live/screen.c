#include "report/live/screen.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>

/* Switches to the alternate screen, hides the cursor and turns off line wrapping. */
#define TAKE_OVER "\033[?1049h\033[?25l\033[?7l"
#define GIVE_BACK "\033[0m\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ESCAPE '\033'
#define USUAL_WIDTH 80
#define USUAL_HEIGHT 24

struct screen {
	struct feed *feed;
	key_handler *on_key;
	void *data;
	struct termios settings;
	int stderr_copy; /* The real stderr while messages are held back in memory, or -1. */
};

static bool is_ours(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
	       (foreground < 0 || foreground == getpgrp());
}

static gboolean on_input(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
	struct screen *screen = data;
	char keys[64];
	ssize_t count = read(fd, keys, sizeof(keys));

	if (count <= 0) {
		screen->on_key('q', screen->data);
		return G_SOURCE_REMOVE;
	}
	/* The bytes after an escape belong to an arrow or a function key, which we ignore. */
	for (ssize_t i = 0; i < count && keys[i] != ESCAPE; i++)
		screen->on_key(keys[i], screen->data);
	return G_SOURCE_CONTINUE;
}

static gboolean on_resize(void *data)
{
	struct screen *screen = data;

	screen->on_key(KEY_REDRAW, screen->data);
	return G_SOURCE_CONTINUE;
}

static void hold_messages(struct screen *screen)
{
	owned_fd held = isatty(STDERR_FILENO) ? memfd_create("messages", MFD_CLOEXEC) : -1;

	screen->stderr_copy = held < 0 ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (screen->stderr_copy >= 0)
		dup2(held, STDERR_FILENO);
}

static void release_messages(struct screen *screen)
{
	g_autofree char *messages = NULL;

	if (screen->stderr_copy < 0)
		return;
	g_file_get_contents("/proc/self/fd/2", &messages, NULL, NULL);
	dup2(screen->stderr_copy, STDERR_FILENO);
	close_fd(&screen->stderr_copy);
	fputs(messages ?: "", stderr);
}

struct screen *screen_open(struct feed *feed, key_handler *on_key, void *data)
{
	struct termios settings;

	if (!is_ours() || tcgetattr(STDIN_FILENO, &settings) != 0)
		return NULL;

	struct screen *screen = g_new(struct screen, 1);
	*screen = (struct screen){feed, on_key, data, .settings = settings};
	settings.c_lflag &= ~(ICANON | ECHO);
	settings.c_iflag &= ~IXON;
	settings.c_cc[VMIN] = 1;
	settings.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSANOW, &settings);
	fputs(TAKE_OVER, stdout);
	fflush(stdout);
	hold_messages(screen);
	g_unix_fd_add(STDIN_FILENO, G_IO_IN, on_input, screen);
	g_unix_signal_add(SIGWINCH, on_resize, screen);
	return screen;
}

void screen_close(struct screen *screen)
{
	while (g_source_remove_by_user_data(screen))
		continue;
	tcsetattr(STDIN_FILENO, TCSANOW, &screen->settings);
	feed_send(screen->feed, GIVE_BACK);
	feed_finish(screen->feed, NULL);
	release_messages(screen);
	g_free(screen);
}

void screen_size(unsigned *width, unsigned *height)
{
	struct winsize size = {0};

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	*width = size.ws_col ?: USUAL_WIDTH;
	*height = size.ws_row ?: USUAL_HEIGHT;
}

void screen_show(struct screen *screen, const char *lines, const char *footer)
{
	g_autoptr(GString) frame = g_string_new(HOME);
	unsigned width, height;

	screen_size(&width, &height);
	for (unsigned row = 1; row < height; row++) {
		const char *end = strchrnul(lines, '\n');

		g_string_append_printf(frame, ERASE_LINE "%.*s\r\n", (int)(end - lines), lines);
		lines = *end ? end + 1 : end;
	}
	g_string_append_printf(frame, ERASE_LINE "%s", footer);
	feed_send(screen->feed, frame->str);
}
