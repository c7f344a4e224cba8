/*
 * sql_server SOCKET: SQLite behind a Unix socket. Each connection has a thread and a database in
 * memory of its own, so that its answers do not depend on how threads are scheduled.
 *
 * A failed request's answer starts with "!". The request ".requests" tells how many have succeeded.
 */
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#include "sql_socket.h"

static atomic_ulong requests;

static int add_row(void *rows, int count, char **values, char **names)
{
	(void)names;
	for (int i = 0; i < count; i++) {
		sqlite3_str_appendall(rows, values[i] ? values[i] : "NULL");
		sqlite3_str_appendchar(rows, 1, i + 1 < count ? '|' : '\n');
	}
	return 0;
}

static void answer(sqlite3 *database, const char *sql, FILE *out)
{
	sqlite3_str *rows = sqlite3_str_new(database);

	if (sqlite3_exec(database, sql, add_row, rows, NULL) == SQLITE_OK) {
		requests++;
		if (sqlite3_str_length(rows))
			fputs(sqlite3_str_value(rows), out);
	} else {
		fprintf(out, "!%s", sqlite3_errmsg(database));
	}
	sqlite3_free(sqlite3_str_finish(rows));
}

static void *serve(void *descriptor)
{
	struct channel channel = channel_open((intptr_t)descriptor);
	sqlite3 *database;
	char *request = NULL;
	size_t size = 0;

	if (sqlite3_open(":memory:", &database) != SQLITE_OK)
		errx(1, "%s", sqlite3_errmsg(database));
	while (getdelim(&request, &size, '\0', channel.in) > 0) {
		if (strcmp(request, ".requests") == 0)
			fprintf(channel.out, "%lu", requests);
		else
			answer(database, request, channel.out);
		channel_end_message(&channel);
	}
	free(request);
	sqlite3_close(database);
	channel_close(&channel);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: sql_server SOCKET");
	signal(SIGPIPE, SIG_IGN);
	/* Servers turn both defaults off too, since each takes a lock that nothing here needs. */
	sqlite3_config(SQLITE_CONFIG_MULTITHREAD);
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

	int listener = open_socket(argv[1], bind);
	if (listen(listener, SOMAXCONN) < 0)
		err(1, "%s", argv[1]);
	for (;;) {
		intptr_t connection = accept(listener, NULL, NULL);
		pthread_t thread;

		if (connection < 0 || pthread_create(&thread, NULL, serve, (void *)connection))
			errx(1, "cannot take a connection");
		pthread_detach(thread);
	}
}
