// Uses C++'s containers, streams, shared pointers and exceptions, for ever.
#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <sstream>
#include <stdexcept>
#include <unordered_map>
#include <vector>

static volatile double sink;

static void count_words(std::mt19937 &random)
{
	std::map<std::string, std::shared_ptr<double>> ordered;
	std::unordered_map<std::string, int> counts;
	std::vector<int> numbers(24);

	std::generate(numbers.begin(), numbers.end(), [&] { return random() % 40; });
	std::sort(numbers.begin(), numbers.end());
	for (int number : numbers) {
		std::string word = std::string(number, 'x') + std::to_string(number);

		counts[word]++;
		ordered[word] = std::make_shared<double>(std::normal_distribution<>()(random));
	}

	std::ostringstream text;

	text << ordered.begin()->first << *ordered.begin()->second
	     << std::accumulate(numbers.begin(), numbers.end(), 0L) << counts.load_factor();
	if (text.str().size() % 8 == 0)
		throw std::length_error(text.str());
}

int main()
{
	std::mt19937 random;

	for (;;) {
		try {
			count_words(random);
		} catch (const std::length_error &error) {
			sink = *error.what();
		}
	}
}
