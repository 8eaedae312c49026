// Gives the C++ compiler a few seconds of work.
#include <iostream>
#include <map>
#include <regex>

int main(int, char **arguments)
{
    std::map<std::string, int> counts;
    std::regex word(arguments[1]);
    for (std::string line; std::getline(std::cin, line);)
        for (std::sregex_iterator match(line.begin(), line.end(), word), end; match != end; ++match)
            counts[match->str()]++;
    for (const auto &[text, count] : counts)
        std::cout << text << ' ' << count << '\n';
}
