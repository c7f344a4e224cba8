// After a line of input, writes and parses JSON with nlohmann's library, and prints the seconds
// taken.
#include <chrono>
#include <cstdio>
#include <nlohmann/json.hpp>

int main() // NOLINT(bugprone-exception-escape)
{
	nlohmann::json orders;

	std::getchar();

	const auto start = std::chrono::steady_clock::now();
	for (int i = 0; i < 3000; i++)
		orders.push_back({{"id", i},
				  {"customer", "name " + std::to_string(i % 97)},
				  {"prices", {i * 0.25, i + 1.5}},
				  {"paid", i % 3 == 0}});

	const bool is_same = nlohmann::json::parse(orders.dump(2)) == orders;
	const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
	std::printf("%f\n", taken.count());
	return !is_same;
}
