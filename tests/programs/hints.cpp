// Long-lived blocks, untouched or busy. Each has its own size in mebibytes, which identifies it.
#include <cstddef>
#include <ctime>

#define APART __attribute__((noinline))

constexpr size_t MIB = 1 << 20;

char *volatile idle[5];
char *volatile busy[2];

// This compiles to a tail call, and so is on no stack.
APART char *make(size_t size)
{
	return new char[size];
}

APART void make_idle()
{
	idle[0] = make(40 * MIB);
}

APART void make_busy()
{
	busy[0] = make(4 * MIB);
}

APART static void make_both()
{
	idle[1] = new char[41 * MIB];
	busy[1] = new char[5 * MIB];
}

struct Archive {
	char *bytes;

	Archive()
	{
		bytes = new char[42 * MIB];
	}

	static void extend();
};

// clang-format off
APART void Archive::
extend() // GCC and clang disagree on the line where this is declared.
{
	idle[4] = new char[39 * MIB];
}
// clang-format on

APART void make_archive()
{
	idle[2] = Archive().bytes;
}

APART void make_brief()
{
	idle[3] = new char[43 * MIB];
	delete[] idle[3];
}

int main(int argc, char **)
{
	make_idle();
	make_busy();
	make_both();
	make_archive();
	make_brief();
	Archive::extend();
	while (argc == 1 && clock() < 3 * CLOCKS_PER_SEC / 2) {
		for (size_t i = 0; i < 4 * MIB; i++)
			busy[i % 2][i] = static_cast<char>(i);
	}
	return 0;
}
