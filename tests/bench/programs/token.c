/*
 * token FILE: two threads hand a token back and forth through pipes, and do nothing else. The
 * first 8 bytes of FILE count the round trips, so that they can be read while this is stopped.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static int there[2], back[2];

static void *hand_back(void *unused)
{
	char token;

	while (read(there[0], &token, 1) == 1 && write(back[1], &token, 1) == 1)
		continue;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char token = 0;

	if (argc != 2)
		errx(2, "usage: token FILE");

	volatile uint64_t *trips = mmap(NULL, sizeof(*trips), PROT_READ | PROT_WRITE, MAP_SHARED,
					open(argv[1], O_RDWR), 0);
	if (trips == MAP_FAILED)
		err(1, "%s", argv[1]);
	if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, hand_back, NULL))
		errx(1, "cannot start a thread");
	while (write(there[1], &token, 1) == 1 && read(back[0], &token, 1) == 1)
		++*trips;
	err(1, "the token was lost");
}
