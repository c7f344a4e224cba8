// A template's demangled name starts with its return type, and a plain function's does not.
static volatile int sink;

struct Parser {
	template <typename Number> __attribute__((noinline)) static Number twice(Number number)
	{
		return sink = 2 * number;
	}

	__attribute__((noinline)) static int once(int number)
	{
		return sink = number;
	}
};

int main()
{
	for (int i = 0; i < 3; i++)
		Parser::twice<int>(sink);
	return Parser::once(sink);
}
