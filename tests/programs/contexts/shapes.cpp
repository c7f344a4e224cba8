// Virtual calls, a template, a destructor on two paths, and exceptions.
#include <cstdlib>
#include <stdexcept>

volatile int sink;

namespace
{

struct Shape {
	virtual int area(int scale) const = 0;
	virtual ~Shape() = default;
};

struct Square : Shape {
	int area(int scale) const override
	{
		if (scale % 3 == 0)
			sink = 3;
		return scale * scale;
	}
};

struct Circle : Shape {
	int area(int scale) const override
	{
		if (scale % 50 == 0)
			throw std::range_error("too round");
		return 3 * scale;
	}
};

} // namespace

struct Guard {
	__attribute__((noinline)) ~Guard();
};

Guard::~Guard()
{
	sink = 0;
}

template <int period> __attribute__((noinline)) void measure(const Shape &shape, int scale)
{
	const Guard guard;

	if (scale % period == 0)
		sink = period;
	sink = shape.area(scale);
}

int main(int argc, char **argv)
{
	const Square square;
	const Circle circle;
	const Shape *volatile shapes[] = {&circle, &square, &square, &square};
	const long count = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1000;

	for (int i = 0; i < count; i++) {
		try {
			measure<5>(*shapes[i % 4], i);
			measure<7>(*shapes[1], i);
		} catch (const std::range_error &) {
			sink = -1;
		}
	}
	return 0;
}
