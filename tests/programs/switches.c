/* Switches whose tables have entries of one, two and four bytes on arm64. Every case runs. */
#define APART __attribute__((noinline))

#define SUM_OF_4(term) ((term) + (term) + (term) + (term))
#define CASES 14

volatile int sink;

#define CASE(number)                                                                               \
	case number:                                                                               \
		sink = x << (number);                                                              \
		sink += 37 * (number);                                                             \
		sink ^= x >> (number);                                                             \
		break

/* The length of the code in a case decides the size of an entry. */
#define SWITCH(code)                                                                               \
	switch (x) {                                                                               \
		CASE(0);                                                                           \
		CASE(1);                                                                           \
		CASE(2);                                                                           \
		CASE(3);                                                                           \
		CASE(4);                                                                           \
		CASE(5);                                                                           \
		CASE(6);                                                                           \
	case 7:                                                                                    \
		(code);                                                                            \
		break;                                                                             \
		CASE(8);                                                                           \
		CASE(9);                                                                           \
		CASE(10);                                                                          \
		CASE(11);                                                                          \
		CASE(12);                                                                          \
		CASE(13);                                                                          \
	}

APART void in_bytes(int x){SWITCH(sink = 0)}

APART void in_halves(int x){SWITCH(sink = SUM_OF_4(SUM_OF_4(SUM_OF_4(SUM_OF_4(sink)))))}

/* A compiler cannot tell how long inline assembly is, and so takes the widest entries. */
APART void in_words(int x){SWITCH(({ __asm__ volatile("nop"); }))}

/* The table's address is computed once, before the loop. */
APART void in_a_loop(int count)
{
	for (int i = 0; i < count; i++) {
		int x = (sink = i, sink);

		SWITCH(in_bytes(x))
	}
}

APART void by_labels(int count)
{
	static void *const labels[] = {&&first, &&second, &&third};

next:
	if (count-- == 0)
		return;
	goto *labels[(sink = count % 3, sink)];
first:
	sink += 1;
	goto next;
second:
	sink *= 5;
	goto next;
third:
	sink ^= 9;
	goto next;
}

int main(void)
{
	for (int x = 0; x <= CASES; x++) {
		in_bytes(x);
		in_halves(x);
		in_words(x);
	}
	in_a_loop(CASES + 1);
	by_labels(6);
	return 0;
}
