// Much inlining, with templates, lambdas and local classes. It is only compiled.
#include <algorithm>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace
{
template <typename Map> std::string tally(const std::vector<std::string> &words)
{
    Map counts;
    for (const auto &word : words)
        counts[word]++;
    std::vector<std::pair<std::string, int>> ranked(counts.begin(), counts.end());
    std::sort(ranked.begin(), ranked.end(), [](const auto &a, const auto &b) { return a.second > b.second; });
    std::ostringstream out;
    for (const auto &entry : ranked)
        out << entry.first << ' ' << entry.second << '\n';
    return out.str();
}
} // namespace

int main(int count, char **arguments)
{
    std::vector<std::string> words(arguments, arguments + count);
    auto both = [&](size_t extra) __attribute__((noinline))
    {
        return tally<std::map<std::string, int>>(words).size() +
               tally<std::unordered_map<std::string, int>>(words).size() + extra;
    };
    return static_cast<int>(both(1) + both(2));
}
