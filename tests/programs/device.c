/*
 * device REGISTERS MS [peek]: raises a cause of interrupts in an e1000 card and soon reads it back,
 * which clears it. Prints how often another reader came between. With "peek", it is one itself.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define CAUSES_TO_READ (0xc0 / 4)
#define CAUSES_TO_SET (0xc8 / 4)
#define SOME_CAUSE 1

__attribute__((noipa)) void wait_a_little(void)
{
	for (volatile int i = 0; i < 150; i++)
		continue;
}

/* Returns how often the cause was gone. */
static long raise_and_read(volatile uint32_t *card, long ms, int peeks)
{
	long end = clock() + ms * (CLOCKS_PER_SEC / 1000), stolen = 0;

	do {
		for (int i = 0; i < 1000; i++) {
			card[CAUSES_TO_SET] = SOME_CAUSE;
			if (peeks)
				(void)card[CAUSES_TO_READ];
			wait_a_little();
			stolen += !(card[CAUSES_TO_READ] & SOME_CAUSE);
		}
	} while (clock() < end);
	return stolen;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: device REGISTERS MS [peek]");

	long ms = strtol(argv[2], NULL, 10);
	void *card = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* Maps the card over memory that a profiler has already seen to be ordinary. */
	raise_and_read(card, ms / 4, 0);
	if (mmap(card, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, open(argv[1], O_RDWR),
		 0) != card)
		err(1, "%s", argv[1]);
	printf("%ld\n", raise_and_read(card, ms, argc > 3));
	return 0;
}
