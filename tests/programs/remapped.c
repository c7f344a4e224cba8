/*
 * Branches on a word of ordinary memory for a while, and then for as long on a word at the same
 * address that the kernel has mapped as it maps devices. Prints that mapping's flags.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096

static void watch(const volatile int *word)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;) {
		for (int i = 0; i < 1000000 && *word != -1; i++)
			continue;
	}
}

int main(void)
{
	struct perf_event_attr nothing = {
		.type = PERF_TYPE_SOFTWARE, .size = sizeof(nothing), .config = PERF_COUNT_SW_DUMMY};
	int event = syscall(SYS_perf_event_open, &nothing, 0, -1, -1, 0);
	int *word = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char line[256];

	watch(word);
	if (mmap(word, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, event, 0) != word)
		err(1, "cannot map an event's page");
	watch(word);

	FILE *mappings = fopen("/proc/self/smaps", "r");
	while (fgets(line, sizeof(line), mappings) && !strstr(line, "[perf_event]"))
		continue;
	while (fgets(line, sizeof(line), mappings) && !strstr(line, "VmFlags"))
		continue;
	fputs(line, stdout);
	return 0;
}
