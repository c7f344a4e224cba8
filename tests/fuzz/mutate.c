/* NAME_fuzz ROUNDS FILE...: runs a fuzz target on each file, and on seeded mutations of it. */
#include <err.h>

#include "fuzz.h"

#define MOST_CHANGES 8

int main(int argc, char **argv)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int file = 2; file < argc; file++) {
		g_autofree char *original = NULL;
		size_t size;

		if (!g_file_get_contents(argv[file], &original, &size, NULL) || size == 0)
			errx(1, "cannot read %s", argv[file]);
		for (long round = 0; round <= strtol(argv[1], NULL, 10); round++) {
			g_autofree uint8_t *data = g_memdup2(original, size);

			for (int change = round % MOST_CHANGES; change > 0; change--)
				data[g_rand_int_range(random, 0, size)] =
					g_rand_boolean(random) ? 0xff : g_rand_int(random);
			LLVMFuzzerTestOneInput(data, size);
		}
	}
	return 0;
}
