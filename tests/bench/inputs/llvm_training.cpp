// Code for the LLVM program to compile: the C++ library's templates. It is never run.
#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <random>
#include <regex>
#include <sstream>
#include <unordered_map>

std::map<std::string, int> count_matches(const std::string &text, const std::string &pattern)
{
	std::map<std::string, int> counts;
	std::regex expression(pattern);

	for (std::sregex_iterator at(text.begin(), text.end(), expression), end; at != end; ++at)
		counts[at->str()]++;
	return counts;
}

std::string summarize(const std::unordered_map<std::string, std::deque<double>> &series)
{
	std::ostringstream out;

	for (auto [name, values] : series) {
		std::stable_sort(values.begin(), values.end());
		out << name << ' ' << std::accumulate(values.begin(), values.end(), 0.0) << '\n';
	}
	return out.str();
}

std::vector<int> draw(unsigned seed, int count)
{
	std::mt19937 generator(seed);
	std::poisson_distribution<int> distribution(40);
	std::vector<int> values(count);

	std::generate(values.begin(), values.end(), [&] { return distribution(generator); });
	std::sort(values.begin(), values.end());
	values.erase(std::unique(values.begin(), values.end()), values.end());
	return values;
}
