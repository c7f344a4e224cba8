/* What sql_server.c and sql_load.c share. A request is SQL, an answer is rows; each ends in NUL. */
#pragma once

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct channel {
	FILE *in, *out;
};

/* `join` is bind or connect. */
static int open_socket(const char *path, typeof(connect) join)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);

	if (strlen(path) >= sizeof(address.sun_path))
		errx(2, "%s is too long for a socket's name", path);
	memcpy(address.sun_path, path, strlen(path));
	if (descriptor < 0 || join(descriptor, (struct sockaddr *)&address, sizeof(address)) < 0)
		err(1, "%s", path);
	return descriptor;
}

static struct channel channel_open(int descriptor)
{
	struct channel channel = {fdopen(descriptor, "r"), fdopen(dup(descriptor), "w")};

	if (!channel.in || !channel.out)
		err(1, "cannot open a connection");
	return channel;
}

static void channel_end_message(struct channel *channel)
{
	fputc('\0', channel->out);
	fflush(channel->out);
}

static void channel_close(struct channel *channel)
{
	fclose(channel->in);
	fclose(channel->out);
}
