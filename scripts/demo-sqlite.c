// SPDX-License-Identifier: GPL-2.0
/*
 * Run the SQL in the first argument. Debian strips its sqlite3 and its shared libraries, but the
 * static libraries keep the names of all their functions.
 */
#include <sqlite3.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	sqlite3 *db;

	if (argc != 2 || sqlite3_open(":memory:", &db))
		return 2;
	if (!sqlite3_exec(db, argv[1], NULL, NULL, NULL))
		return 0;
	fprintf(stderr, "%s\n", sqlite3_errmsg(db));
	return 1;
}
