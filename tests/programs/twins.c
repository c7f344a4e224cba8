/* Compiled twice, with NUMBER 1 and 2: each has a static twin(), and a function like the other's.
 */
#ifndef NUMBER
#define NUMBER 1
#endif

#define JOIN(name, number) name##number
#define NUMBERED(name, number) JOIN(name, number)

extern volatile int sink;
void run_2(void);

__attribute__((noinline)) static void twin(void)
{
	sink = NUMBER;
}

__attribute__((noinline)) void NUMBERED(folded_, NUMBER)(void)
{
	sink = 7;
}

void NUMBERED(run_, NUMBER)(void)
{
	for (int i = 0; i < 10 * NUMBER; i++) {
		twin();
		NUMBERED(folded_, NUMBER)();
	}
}

#if NUMBER == 1
volatile int sink;

int main(void)
{
	run_1();
	run_2();
	return 0;
}
#endif
