/* Runs a script on a database in memory. What a column named "execute" holds is run in turn. */
#include <sqlite3.h>
#include <string.h>

#include "driver.h"

struct session {
	sqlite3 *database;
	uint64_t sum;
};

static void execute(struct session *session, const char *sql);

static int take_row(void *data, int count, char **values, char **names)
{
	struct session *session = data;

	for (int i = 0; i < count; i++) {
		if (values[i] && strcmp(names[i], "execute") == 0)
			execute(session, values[i]);
		else if (values[i])
			session->sum = checksum_add(session->sum, values[i], strlen(values[i]));
	}
	return 0;
}

static void execute(struct session *session, const char *sql)
{
	char *message;

	if (sqlite3_exec(session->database, sql, take_row, session, &message) != SQLITE_OK)
		errx(1, "%s", message);
}

static uint64_t run_script(const char *path)
{
	struct session session = {0};
	FILE *file = fopen(path, "r");
	char *script = NULL;
	size_t size = 0;

	if (!file || getdelim(&script, &size, '\0', file) < 0)
		err(1, "%s", path);
	if (sqlite3_open(":memory:", &session.database) != SQLITE_OK)
		errx(1, "%s", sqlite3_errmsg(session.database));
	execute(&session, script);
	sqlite3_close(session.database);
	free(script);
	fclose(file);
	return session.sum;
}

int main(int argc, char **argv)
{
	return drive(argc, argv, run_script);
}
