// A coroutine that calls one function once in ten rounds, and another otherwise.
#include <coroutine>

struct Task {
	struct promise_type {
		Task get_return_object()
		{
			return {std::coroutine_handle<promise_type>::from_promise(*this)};
		}
		std::suspend_always initial_suspend()
		{
			return {};
		}
		std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<> handle;
};

volatile long sink;

extern "C" [[gnu::noinline]] void rare(long i)
{
	sink = i;
}

extern "C" [[gnu::noinline]] void usual(long i)
{
	sink = -i;
}

[[gnu::noinline]] static Task body(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		if (i % 10 == 0)
			rare(i);
		else
			usual(i);
		co_await std::suspend_always{};
	}
}

int main(int argc, char **)
{
	Task task = body(1000 * argc);

	while (!task.handle.done())
		task.handle.resume();
	task.handle.destroy();
}
