/* Real code: runs its argument, a piece of SQL, in SQLite. */
#include <sqlite3.h>
#include <stdio.h>

static int print_row(void *unused, int count, char **values, char **names)
{
	(void)unused, (void)names;
	for (int i = 0; i < count; i++)
		puts(values[i] ? values[i] : "");
	return 0;
}

int main(int argc, char **argv)
{
	sqlite3 *database;

	return argc != 2 || sqlite3_open(":memory:", &database) != SQLITE_OK ||
	       sqlite3_exec(database, argv[1], print_row, NULL, NULL) != SQLITE_OK;
}
