// Functions whose sections are not simply named after them. Those named idle_* never run.
#include <cstdio>
#include <stdexcept>

#include "layout.h"

volatile long sink;

struct Account {
	long balance;
	explicit Account(long start);
};

MARKER(idle_before)

// Its section is named for one of its two symbols. GCC moves the throw to a cold part.
ALONE Account::Account(long start) : balance(start)
{
	if (start < 0)
		throw std::invalid_argument("idle");
}

MARKER(idle_between)

ALONE __attribute__((hot)) void marked_hot()
{
	sink += 2;
}

ALONE __attribute__((cold)) void marked_cold()
{
	sink += 3;
}

// GCC clones these two, as NAME.constprop.0 and NAME.isra.0.
ALONE static void with_constant(long x, long divisor)
{
	sink += x / divisor;
}

ALONE static void with_member(const Account *account)
{
	sink += account->balance;
}

MARKER(idle_after)

extern "C" ALONE void longer_name()
{
	sink += 5;
}

extern "C" void alias() __attribute__((alias("longer_name")));

// Its cold part does run.
ALONE void rarely_throws(long x)
{
	if (x % 16 == 0)
		throw std::range_error("sixteen");
}

int main()
{
	long caught = 0;

	for (long i = sink; i < 100; i++) {
		try {
			const Account account(i);

			marked_hot();
			marked_cold();
			with_constant(i, 7);
			with_member(&account);
			alias();
			rarely_throws(i);
		} catch (const std::exception &) {
			caught++;
		}
	}
	printf("%ld %ld\n", sink, caught);
}
