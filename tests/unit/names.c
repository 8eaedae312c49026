#include "unit.h"

#include "analysis/short_name.h"
#include "render/abbreviation.h"
#include "symbols/demangle.h"

TEST(symbols_are_demangled)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"parse.cold", "parse.cold"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"helper.llvm.1234567890", "helper"},
        {"_Z3addii.cold", "add(int, int) [clone .cold]"},
        {"_Znwm@plt", "operator new(unsigned long)@plt"},
        {"_ZNKSt6vectorIiSaIiEE4sizeEv", "std::vector<int, std::allocator<int> >::size() const"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.99", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.cold", "core::fmt::write.cold"},
        {"_RINvCs1234_3app3runTmyEEB2_", "app::run::<(u32, u64)>"},
        {"_RNvCs1234_3app4main.cold", "app::main.cold"},
        {"_Zbroken", "_Zbroken"},
        {"_R", "_R"},
    };
    text_buffer name = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        text_cut(&name, 0);
        demangle(cases[i][0], &name);
        assert_string_equal(name.items, cases[i][1]);
    }
    vector_free(&name);
}

TEST(a_symbol_whose_name_would_be_endless_stays_as_it_is)
{
    text_buffer symbol = {0}, name = {0};
    text_add(&symbol, "_Z1f1AI1BS0_E"); // each further parameter has the one before it twice
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        text_format(&symbol, "S_IS%c_S%c_E", *digit, *digit);
    demangle(symbol.items, &name);
    assert_string_equal(name.items, symbol.items);
    vector_free(&symbol);
    vector_free(&name);
}

TEST(short_names_keep_what_identifies_a_function)
{
    static const char *const cases[][3] = {
        {"void std::vector<std::pair<int, int> >::push<int>(int&&) const", "std::vector::push", "push"},
        {"(anonymous namespace)::Box::operator<(Box const&)", "(anonymous namespace)::Box::operator<", "operator<"},
        {"std::ostream& std::operator<< <char>(std::ostream&, char)", "std::operator<<", "operator<<"},
        {"Map::operator[](int)", "Map::operator[]", "operator[]"},
        {"operator new(unsigned long)", "operator new", "operator new"},
        {"main::{lambda(int)#1}::operator()(int) const", "main::{lambda#1}::operator()",
         "main::{lambda#1}::operator()"},
        {"add(int, int) [clone .cold]", "add [clone .cold]", "add [clone .cold]"},
        {"<app::W<fn(u64) -> u64> as app::Work>::run", "<app::W as app::Work>::run", "run"},
        {"app::sum::<[u8; 32]>::{closure#0}", "app::sum::{closure#0}", "sum::{closure#0}"},
        {"py::<module>:/a.py", "py::<module>:/a.py", "<module>:/a.py"},
        {"main.(*Server).Serve", "main.(*Server).Serve", "main.(*Server).Serve"},
        {"unclosed<int", "unclosed<int", "unclosed<int"},
    };
    text_buffer name = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        short_name(cases[i][0], &name);
        assert_string_equal(name.items, cases[i][1]);
        assert_string_equal(own_name(name.items), cases[i][2]);
    }
    vector_free(&name);
}

TEST(abbreviations_keep_what_tells_names_apart)
{
    static const struct {
        const char *whole;
        size_t columns;
        const char *expected;
    } cases[] = {
        {"rustc::typeck::execute::__rust_end_short_backtrace", 18, "typeck…__rust_end…"},
        {"rustc::layout_of::execute::__rust_end_short_backtrace", 18, "layout_o…__rust_e…"},
        {"llvm::PassManager<llvm::Loop>::run(llvm::Loop&)", 40, "llvm::PassManager::run‹Loop›"},
        {"llvm::PassManager<llvm::Module>::run(llvm::Module&)", 14, "…::run‹Module›"},
        {"<anonymous> (app/lib/parser.js:12)", 30, "<anonymous> (parser.js:12)"},
        {"<anonymous> (app/lib/parser.js:345)", 16, "<anonym…js:345)"},
        {"scan (app/lib/parser.js)", 20, "scan (parser.js)"},
        {"load (site/json/util.py)", 20, "load (json/util.py)"},
        {"load (site/yaml/util.py)", 20, "load (yaml/util.py)"},
        {"Builtins_LoadIC", 10, "Bui…LoadIC"},
        {"Builtins_StoreIC", 10, "Bui…toreIC"},
        {"java.util.concurrent.ConcurrentHashMap.get", 22, "…ConcurrentHashMap.get"},
        {"parse_request.cold", 8, "parse_r…"},
        {"解析請求並且產生回應", 9, "解析請求…"},
    };
    struct abbreviation names[COUNT_OF(cases)];
    struct arena arena = {0};
    text_buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        names[i].whole = cases[i].whole;
    abbreviate_together(names, COUNT_OF(names), 1, &arena);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        text_cut(&text, 0);
        add_abbreviated(&text, &names[i], cases[i].columns);
        assert_string_equal(text.items, cases[i].expected);
    }
    vector_free(&text);
    arena_free(&arena);
}

SUITE(run_name_tests)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_are_demangled),
        cmocka_unit_test(abbreviations_keep_what_tells_names_apart),
        cmocka_unit_test(a_symbol_whose_name_would_be_endless_stays_as_it_is),
        cmocka_unit_test(short_names_keep_what_identifies_a_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
