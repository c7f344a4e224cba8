// Deeply inlined templates and a vectorized loop.
#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <vector>

int main(int argc, char **)
{
	std::map<std::string, int> counts;
	std::vector<int> numbers(300 * argc);

	for (size_t i = 0; i < numbers.size(); i++)
		numbers[i] = static_cast<int>(i * 7919 % 101);
	std::sort(numbers.begin(), numbers.end());
	for (int number : numbers)
		counts[std::to_string(number % 17)] += number;
	return std::accumulate(numbers.begin(), numbers.end(), 0) == counts["3"];
}
