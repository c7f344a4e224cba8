/* Says that it has started, and waits for its input to end. */
#include <stdio.h>

int main(void)
{
	puts("started");
	fflush(stdout);
	return getchar() != EOF;
}
