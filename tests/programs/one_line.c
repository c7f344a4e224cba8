/* Odds that only discriminators tell apart, in a loop that the compiler turns into five copies. */
volatile int sink, kinds[5] = {1};

__attribute__((noinline)) static void rare(void)
{
	sink = 1;
}

__attribute__((noinline)) static void usual(void)
{
	sink = 2;
}

__attribute__((noinline)) void work(void)
{
#pragma GCC unroll 5
	for (int i = 0; i < 5; i++)
		kinds[i] ? rare() : usual();
	sink = 0;
}

int main(void)
{
	for (int i = 0; i < 200; i++)
		work();
	return 0;
}
