// Throws through destructors, rethrows, and makes virtual calls.
#include <stdexcept>

#define APART __attribute__((noinline))

namespace shapes
{

volatile int sink;

struct Guard {
	APART ~Guard()
	{
		sink = sink + 1;
	}
};

struct Shape {
	virtual ~Shape() = default;
	virtual int area(int size) const = 0;
};

struct Square : Shape {
	APART int area(int size) const override
	{
		return size * size;
	}
};

struct Line : Shape {
	APART int area(int size) const override
	{
		if (size % 4 == 1)
			throw std::range_error("a line has none");
		return 0;
	}
};

APART int measure(const Shape &shape, int size)
{
	Guard guard;

	return shape.area(size) + 1;
}

APART int relay(const Shape &shape, int size)
{
	try {
		return measure(shape, size);
	} catch (const std::range_error &) {
		if (size > 2)
			throw;
		return -1;
	}
}

} // namespace shapes

int main()
{
	shapes::Square square;
	shapes::Line line;
	const shapes::Shape *volatile all[] = {&square, &line};

	for (int i = 0; i < 8; i++) {
		try {
			shapes::sink = shapes::relay(*all[i % 2], i);
		} catch (const std::exception &) {
			shapes::sink = 0;
		}
	}
	return 0;
}
