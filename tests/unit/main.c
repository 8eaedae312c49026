extern int (*const first_suite[])(void) __asm__("__start_suites");
extern int (*const end_of_suites[])(void) __asm__("__stop_suites");

int main(void)
{
    int failures = 0;
    for (int (*const *suite)(void) = first_suite; suite != end_of_suites; suite++)
        failures += (*suite)();
    return failures > 0;
}
